#pragma once

namespace repartee {

// What a checkpoint's config says about its fine-tuning. Only the `lamda` family says anything.
struct Tuning {
  enum class SafetyAttribute {
    kSafe,    // Spelled SAFE; the wanted rating is 1.
    kUnsafe,  // Spelled UNSAFE, as in the paper; the wanted rating is 0.
  };

  // It rates `<context> RESPONSE <response> <attribute>` with `0` or `1`.
  bool native_discriminators = false;
  SafetyAttribute safety_attribute = SafetyAttribute::kSafe;
};

}  // namespace repartee

#pragma once

#include <array>
#include <vector>

#include "absl/status/statusor.h"
#include "repartee/v1/config.pb.h"
#include "src/checkpoint/tuning.h"
#include "src/dialog/chat_format.h"
#include "src/engine/request.h"
#include "src/text/tokenizer.h"

namespace repartee {

// The four attributes as probes: rows appended after a reply, and ratings read after them.
// Immutable, so thread-safe.
class Discriminators {
 public:
  // `<attribute>`, then `0` or `1`.
  static absl::StatusOr<Discriminators> Native(Tuning::SafetyAttribute safety,
                                               const Tokenizer& tokenizer, float min_mass);
  static absl::StatusOr<Discriminators> Prompted(const v1::PromptedDiscriminators& questions,
                                                 const ChatFormat& format, float min_mass);
  // One row for each attribute of the generator's adapter.
  static Discriminators OfAdapter();

  v1::Discriminator kind() const { return kind_; }
  // The most tokens that scoring adds after a reply.
  int length() const;

  // Sets the stem and four probes: safe, sensible, specific, interesting. Each lists its wanted
  // ratings first.
  void AddTo(Request& request) const;
  // Fails, rather than guess, unless each probe's ratings are numbers that hold `min_mass`.
  absl::StatusOr<v1::Scores> Read(const BranchResult& branch) const;

  struct Attribute {
    Tokens tokens;
    Tokens good, bad;
  };

 private:
  Discriminators() = default;
  Discriminators(v1::Discriminator kind, const std::array<Attribute, 4>& attributes,
                 float min_mass);

  v1::Discriminator kind_ = v1::ADAPTER;
  Tokens stem_;
  std::vector<Probe> probes_;
  std::vector<size_t> good_counts_;  // [probe]
  float min_mass_ = 0;
};

}  // namespace repartee

// The emulated computer, as tests see it. docs/cuda-emulation.md says what it can and cannot show.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace repartee::emulation {

struct Machine {
  bool has_driver = true;
  int gpus = 2;
  int major = 9;  // Of the compute capability.
  int multiprocessors = 8;
  size_t shared_bytes_per_multiprocessor = 228 << 10;
  size_t memory_bytes = 512 << 20;  // Of each GPU.
  // Streams run their work only when the host waits for it, or else as soon as it is queued. A
  // real GPU does anything in between.
  bool lazy_streams = true;
  uint32_t seed = 0;  // Picks the order of blocks, warps and lanes.
};

// Change it only while nothing else uses the emulation.
Machine& TheMachine();

// Ends the program, for what is undefined on a GPU or would hang it.
[[noreturn]] void Fault(std::string_view what);
// Prints why a call is refused, which its error code cannot say.
void Explain(std::string_view why);

}  // namespace repartee::emulation

// From options to a running engine: the device, the back end, the model and the cache's size.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "src/backend/backend.h"
#include "src/engine/engine.h"
#include "src/model/config.h"

namespace repartee {

enum class Device {
  kAuto,  // A GPU if every rank has one and the CUDA back end can take the model, else the CPU.
  kCpu,
  kCuda,
};

struct RuntimeOptions {
  std::string model;    // As FindCheckpoint takes it.
  std::string adapter;  // A file, or empty for none.
  Device device = Device::kAuto;
  std::optional<WeightFormat> weights;  // Unset: int8 on a CPU, bf16 on a GPU.
  int threads = 0;                      // 0: as many as the CPU quota allows.
  // The key-value cache's size. 0: all the memory that the model leaves on a GPU; on a CPU, where
  // a page costs nothing until it is used, 2 GiB or 8,192 tokens, whichever is more.
  int64_t cache_tokens = 0;
  int token_count = 0;  // The tokenizer's size. 0: every row of the embedding is a token.
  EngineOptions engine;
  std::optional<StepLimits> limits;   // Unset: what suits the device.
  Communicator* ranks = &SoleRank();  // Must outlive the runtime.
  // When set, makes the back end, and `device` is not read.
  std::function<absl::StatusOr<std::unique_ptr<Backend>>(const BackendOptions&)> new_backend;
};

struct AdapterInfo {
  std::string name;  // Of its file, without the folder.
  float safety_threshold = 0;
};

struct RuntimeInfo {
  ModelConfig model;
  std::optional<AdapterInfo> adapter;
  DeviceInfo device;  // Rank 0's.
  int ranks = 1;
  int64_t cache_tokens = 0;
};

// An engine, and everything that it runs on. No call to the engine may outlast it.
class Runtime {
 public:
  virtual ~Runtime() = default;

  virtual Engine& engine() = 0;
  virtual const RuntimeInfo& info() const = 0;
};

// Loads the model and starts its engine. With several ranks, rank 0 calls this and the others call
// FollowRuntime with the same options. A rank that gets an error makes no further call to its
// communicator, so its caller must end the others: parallel_runtime.h does all of that.
absl::StatusOr<std::unique_ptr<Runtime>> StartRuntime(const RuntimeOptions& options);

// Loads this rank's shard, and runs rank 0's steps until its runtime is destroyed.
absl::Status FollowRuntime(const RuntimeOptions& options);

}  // namespace repartee

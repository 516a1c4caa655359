// The LaMDA turn: sample and score, filter, rank, research, check.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "repartee/v1/config.pb.h"
#include "repartee/v1/dialog.pb.h"
#include "src/checkpoint/tuning.h"
#include "src/dialog/chat_format.h"
#include "src/engine/generator.h"
#include "src/text/tokenizer.h"
#include "src/toolset/toolset.h"

namespace repartee {

// What a Dialog works with. Everything pointed to must outlive it.
struct DialogParts {
  Generator* generator = nullptr;
  const Tokenizer* tokenizer = nullptr;
  const ChatFormat* format = nullptr;
  Tuning tuning;                     // The checkpoint's.
  const Toolset* toolset = nullptr;  // Without one there is no research.
  // The toolset's tools by name. The research prompt teaches only these.
  std::vector<std::string> tools = {"calculator"};
  // Set when the generator has an adapter, which then does the scoring.
  std::optional<float> adapter_safety_threshold;
};

// What belongs to one call.
struct CallContext {
  std::stop_token stop;
  // Called on the caller's thread as each stage begins. May be empty.
  std::function<void(v1::Stage)> on_stage;
  std::string cache_scope;  // Calls share cached prefixes only within a scope.
};

// Thread-safe, and holds no state between calls. A call blocks until it ends. It fails with
// INVALID_ARGUMENT naming the field, with CANCELLED after a stop request, or as the Generator does.
class Dialog {
 public:
  // `config` is complete, as LoadConfig returns it. A bad setting is an error that names it.
  static absl::StatusOr<std::unique_ptr<Dialog>> Create(const v1::DialogConfig& config,
                                                        const DialogParts& parts);
  virtual ~Dialog() = default;

  virtual absl::StatusOr<v1::Reply> Respond(const v1::RespondRequest& request,
                                            const CallContext& call = {}) const = 0;
  virtual absl::StatusOr<v1::ScoreReply> Score(const v1::ScoreRequest& request,
                                               const CallContext& call = {}) const = 0;

  // Puts in the cache what all turns share, which the first would otherwise compute. Optional.
  virtual absl::Status WarmUp(std::stop_token stop) const = 0;

  // Sets window, chat_format, discriminator, tools and defaults. The rest is the runtime's to say.
  virtual v1::ModelInfo Describe() const = 0;
};

}  // namespace repartee

#include "src/dialog/options.h"

#include <random>

#include "absl/strings/str_cat.h"
#include "kernels/common/step.h"
#include "src/base/status.h"
#include "src/dialog/call_limits.h"
#include "src/dialog/config.h"
#include "src/text/utf8.h"

namespace repartee {
namespace {

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat("options.", parts...));
}

// NaN is in no range.
template <typename T>
absl::Status InRange(const char* field, T value, double low, double high) {
  if (value >= low && value <= high) return absl::OkStatus();
  return Invalid(field, " is ", value, "; it must be from ", low, " to ", high);
}

absl::Status CheckStopStrings(const v1::Options& options) {
  if (options.stop_size() > kMaxStopStrings) {
    return Invalid("stop has ", options.stop_size(), " strings; the limit is ", kMaxStopStrings);
  }
  for (int i = 0; i < options.stop_size(); ++i) {
    const std::string& stop = options.stop(i);
    if (stop.empty() || stop.size() > kMaxStopBytes || !IsValidUtf8(stop)) {
      return Invalid("stop[", i, "] must be 1 to ", kMaxStopBytes, " bytes of UTF-8");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckOptions(const v1::Options& options) {
  RETURN_IF_ERROR(InRange("candidates", options.candidates(), 1, kMaxCandidates));
  RETURN_IF_ERROR(InRange("max_tokens", options.max_tokens(), 1, kMaxReplyTokens));
  RETURN_IF_ERROR(InRange("top_k", options.top_k(), 1, kMaxTopK));
  if (!(options.top_p() > 0 && options.top_p() <= 1)) {
    return Invalid("top_p is ", options.top_p(), "; it must be above 0 and at most 1");
  }
  RETURN_IF_ERROR(InRange("temperature", options.temperature(), 0, 100));
  RETURN_IF_ERROR(InRange("safety_threshold", options.safety_threshold(), 0, 1));
  RETURN_IF_ERROR(InRange("max_queries", options.max_queries(), 0, kMaxQueries));
  if (options.ranking() != v1::DISCRIMINATORS && options.ranking() != v1::LIKELIHOOD) {
    return Invalid("ranking must be DISCRIMINATORS or LIKELIHOOD");
  }
  const v1::RankingWeights& weights = options.weights();
  RETURN_IF_ERROR(InRange("weights.sensible", weights.sensible(), -1000, 1000));
  RETURN_IF_ERROR(InRange("weights.specific", weights.specific(), -1000, 1000));
  RETURN_IF_ERROR(InRange("weights.interesting", weights.interesting(), -1000, 1000));
  RETURN_IF_ERROR(InRange("weights.length_exponent", weights.length_exponent(), 0, 4));
  return CheckStopStrings(options);
}

absl::StatusOr<v1::Options> ResolveOptions(const v1::Options& server, const v1::Options& request) {
  v1::Options options = server;
  Overlay(request, options);
  RETURN_IF_ERROR(CheckOptions(options));
  if (options.safety_threshold() < server.safety_threshold()) {
    return Invalid("safety_threshold is ", options.safety_threshold(),
                   "; a request may not go under the server's ", server.safety_threshold());
  }
  if (options.max_queries() > server.max_queries()) {
    return Invalid("max_queries is ", options.max_queries(),
                   "; a request may not go over the server's ", server.max_queries());
  }
  if (options.temperature() == 0) options.set_candidates(1);  // They would all be the same.
  // 32 bits survive any JSON reader, and are short enough to type.
  if (!options.has_seed()) options.set_seed(std::random_device()());
  return options;
}

}  // namespace repartee

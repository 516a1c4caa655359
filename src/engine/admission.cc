#include "src/engine/admission.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "src/base/status.h"

namespace repartee {
namespace {

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

absl::Status CheckRange(const char* what, int64_t value, int64_t least, int64_t most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return Invalid(what, " must be from ", least, " to ", most, ", not ", value);
}

absl::Status CheckIds(const char* field, const Tokens& tokens, int token_count) {
  for (const Token token : tokens) {
    if (token < 0 || token >= token_count) {
      return Invalid(field, " holds the id ", token, ", but the model has ", token_count,
                     " tokens");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckSampling(const Sampling& sampling, const ExecutorCapacity& capacity) {
  // One step makes every branch's first draw.
  RETURN_IF_ERROR(CheckRange("the candidate count", sampling.count, 0, capacity.step.draws));
  if (sampling.count == 0) return absl::OkStatus();
  RETURN_IF_ERROR(CheckRange("max_tokens", sampling.max_tokens, 1, capacity.window));
  RETURN_IF_ERROR(CheckRange("top_k", sampling.top_k, 1, kMaxTopK));
  if (!(sampling.top_p > 0 && sampling.top_p <= 1)) {
    return Invalid("top_p must be above 0 and at most 1, not ", sampling.top_p);
  }
  if (!std::isfinite(sampling.temperature) || sampling.temperature < 0) {
    return Invalid("temperature must be finite and not negative, not ", sampling.temperature);
  }
  return absl::OkStatus();
}

absl::Status CheckAttribute(int attribute, const Probe& probe, const ExecutorCapacity& capacity) {
  if (!capacity.has_adapter) return Invalid("a probe has an attribute, but there is no adapter");
  if (!probe.tokens.empty() || !probe.labels.empty()) {
    return Invalid("a probe with an attribute takes no tokens and no labels");
  }
  return CheckRange("a probe's attribute", attribute, 0, kAttributes - 1);
}

absl::Status CheckProbes(const Request& request, const ExecutorCapacity& capacity) {
  RETURN_IF_ERROR(CheckIds("probe_stem", request.probe_stem, capacity.token_count));
  for (const Probe& probe : request.probes) {
    if (probe.attribute.has_value() != ProbesAttributes(request)) {
      return Invalid("some probes have an attribute, and some have none");
    }
    if (probe.attribute) RETURN_IF_ERROR(CheckAttribute(*probe.attribute, probe, capacity));
    // A probe's keys last one step, so it cannot be chunked.
    RETURN_IF_ERROR(CheckRange("a probe's length", probe.rows(), 1, capacity.step.rows));
    RETURN_IF_ERROR(
        CheckRange("a probe's label count", std::ssize(probe.labels), 0, capacity.step.lookups));
    RETURN_IF_ERROR(CheckIds("a probe", probe.tokens, capacity.token_count));
    RETURN_IF_ERROR(CheckIds("a probe's label list", probe.labels, capacity.token_count));
  }
  return absl::OkStatus();
}

absl::Status CheckWindow(const Request& request, int window) {
  size_t branch = request.sampling.count > 0 ? request.sampling.max_tokens : 0;
  for (const Tokens& given : request.given) branch = std::max(branch, given.size());
  size_t scoring = 0;
  for (const Probe& probe : request.probes) {
    scoring = std::max(scoring, request.probe_stem.size() + probe.rows());
  }
  const size_t total = request.prompt.size() + branch + scoring;
  if (total <= static_cast<size_t>(window)) return absl::OkStatus();
  return Invalid("the request is ", total, " tokens long (", request.prompt.size(), " of prompt, ",
                 branch, " of reply and ", scoring, " of scoring), but the window is ", window);
}

}  // namespace

absl::Status CheckRequest(const Request& request, const ExecutorCapacity& capacity) {
  if (request.prompt.empty()) return Invalid("prompt is empty");
  RETURN_IF_ERROR(CheckIds("prompt", request.prompt, capacity.token_count));
  RETURN_IF_ERROR(CheckSampling(request.sampling, capacity));
  // One step looks up every given branch's first token.
  RETURN_IF_ERROR(CheckRange("the number of given replies", std::ssize(request.given), 0,
                             capacity.step.lookups));
  for (const Tokens& given : request.given) {
    RETURN_IF_ERROR(CheckIds("a given reply", given, capacity.token_count));
  }
  RETURN_IF_ERROR(CheckProbes(request, capacity));
  RETURN_IF_ERROR(CheckWindow(request, capacity.window));
  if (const int64_t pages = PeakPages(request, capacity.step); pages > capacity.pages) {
    return Invalid("the request needs ", pages * kPageSize, " tokens of cache, but there are only ",
                   int64_t{capacity.pages} * kPageSize);
  }
  return absl::OkStatus();
}

bool ProbesAttributes(const Request& request) {
  return !request.probes.empty() && request.probes.front().attribute.has_value();
}

int64_t BranchKeys(const Request& request, int64_t tokens) {
  if (request.probes.empty()) return std::max<int64_t>(tokens - 1, 0);
  return tokens + std::ssize(request.probe_stem);
}

int64_t PeakPages(const Request& request, const StepLimits& limits) {
  const auto pages_of = [](int64_t keys) { return CeilDiv(keys, kPageSize); };
  const Sampling& sampling = request.sampling;
  int64_t pages = pages_of(std::ssize(request.prompt)) +
                  sampling.count * pages_of(BranchKeys(request, sampling.max_tokens));
  for (const Tokens& given : request.given) {
    pages += pages_of(BranchKeys(request, std::ssize(given)));
  }
  int64_t probe_rows = 0;
  for (const Probe& probe : request.probes) {
    probe_rows += probe.rows() * (sampling.count + std::ssize(request.given));
  }
  return pages + pages_of(std::min<int64_t>(probe_rows, limits.rows));
}

}  // namespace repartee

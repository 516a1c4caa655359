#include "tests/dialog/scripted_generator.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <condition_variable>
#include <limits>

#include "src/base/status.h"
#include "src/text/utf8.h"

namespace repartee {
namespace {

// The first label gets `share` of `mass`, and the last gets the rest.
std::vector<float> Split(const Probe& probe, float share, float mass) {
  std::vector<float> labels(probe.attribute ? 2 : probe.labels.size(),
                            -std::numeric_limits<float>::infinity());
  labels.front() = std::log(share * mass);
  labels.back() = std::log((1 - share) * mass);
  return labels;
}

size_t Length(const Request& request) {
  size_t branch = request.sampling.max_tokens, probe = 0;
  for (const Tokens& given : request.given) branch = std::max(branch, given.size());
  for (const Probe& each : request.probes) probe = std::max<size_t>(probe, each.rows());
  return request.prompt.size() + branch + request.probe_stem.size() + probe;
}

}  // namespace

absl::StatusOr<Response> ScriptedGenerator::Generate(const Request& request, std::stop_token stop) {
  {
    const std::scoped_lock lock(mutex_);
    requests_.push_back(request);
  }
  if (script.before) RETURN_IF_ERROR(script.before(request, stop));
  if (stop.stop_requested()) return absl::CancelledError("cancelled");
  if (Length(request) > static_cast<size_t>(window_)) {
    return absl::InvalidArgumentError("the request does not fit the window");
  }

  Response response;
  for (int i = 0; i < request.sampling.count; ++i) {
    BranchResult& branch = response.branches.emplace_back();
    branch.tokens = Spell(NextText(request, i));
    const auto length = std::ranges::find_first_of(branch.tokens, request.sampling.stop_tokens) -
                        branch.tokens.begin();
    branch.stopped = length < request.sampling.max_tokens;
    branch.tokens.resize(branch.stopped ? length : request.sampling.max_tokens);
  }
  for (const Tokens& given : request.given) response.branches.push_back({.tokens = given});
  for (BranchResult& branch : response.branches) {
    branch.log_probabilities.assign(branch.tokens.size() + (branch.stopped ? 1 : 0), -1);
    Rate(request, branch);
  }
  if (script.after) script.after(request, response);
  return response;
}

std::vector<Request> ScriptedGenerator::requests() const {
  const std::scoped_lock lock(mutex_);
  return requests_;
}

// Text that is not UTF-8 can be spelled only with a tokenizer whose ids are bytes.
Tokens ScriptedGenerator::Spell(std::string_view text) const {
  if (IsValidUtf8(text)) return tokenizer_.EncodeRaw(text).value();
  const std::vector<unsigned char> bytes(text.begin(), text.end());
  return {bytes.begin(), bytes.end()};
}

// Read from the prompt, so that concurrent turns each get the whole script.
size_t ScriptedGenerator::QueriesMade(const Request& request) const {
  const std::string prompt = tokenizer_.Decode(request.prompt);
  size_t made = 0, position = 0;
  for (const std::string& query : script.queries) {
    position = prompt.find("TS, " + query, position);
    if (position == std::string::npos) break;
    ++position;
    ++made;
  }
  return made;
}

std::string ScriptedGenerator::NextText(const Request& request, int branch) const {
  if (!request.probes.empty()) return script.replies[branch % script.replies.size()];
  if (!tokenizer_.Decode(request.prompt).ends_with("TS,")) return script.rewrite;
  return " " + script.queries.at(QueriesMade(request));
}

void ScriptedGenerator::Rate(const Request& request, BranchResult& branch) const {
  if (request.probes.size() == 1) {  // The choice between the toolset and the user.
    const bool to_toolset = QueriesMade(request) < script.queries.size();
    branch.label_log_probabilities = {Split(request.probes[0], to_toolset ? 0.9F : 0.1F, 1)};
    return;
  }
  const std::string text = tokenizer_.Decode(branch.tokens);
  const auto match = std::ranges::find_if(script.ratings, [&](const auto& entry) {
    return text.find(entry.first) != std::string::npos;
  });
  const ScriptedRatings ratings = match == script.ratings.end() ? ScriptedRatings{} : match->second;
  const std::array shares = {ratings.safe, ratings.sensible, ratings.specific, ratings.interesting};
  for (size_t i = 0; i < request.probes.size(); ++i) {
    branch.label_log_probabilities.push_back(Split(request.probes[i], shares.at(i), ratings.mass));
  }
}

absl::Status WaitForStop(const Request&, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait(lock, stop, [] { return false; });
  return absl::CancelledError("cancelled");
}

}  // namespace repartee

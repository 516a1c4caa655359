#include "src/evaluation/rated_turns.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "src/base/status.h"
#include "src/evaluation/statistics.h"
#include "src/jobs/digest.h"
#include "src/jobs/result_file.h"
#include "src/rows/record_reader.h"
#include "src/rows/turn_row.h"
#include "src/text/utf8.h"

namespace repartee::evaluation {
namespace {

using Json = nlohmann::json;

int CountWords(std::string_view text) {
  int words = 0;
  for (bool after_space = true; !text.empty();) {
    const size_t size = FirstCharacter(text).size;
    const bool space = TrimLeadingSpace(text.substr(0, size)).empty();
    words += after_space && !space ? 1 : 0;
    after_space = space;
    text.remove_prefix(size);
  }
  return words;
}

std::string NameIn(const Json& fields, const char* field) {
  const Json* name = FindField(fields, field);
  return name == nullptr ? "" : name->is_string() ? name->get<std::string>() : name->dump();
}

absl::StatusOr<double> ReadLabel(const Json* label, const char* attribute) {
  if (IsBlank(label)) return kUndefined;
  double value = kUndefined;
  if (label->is_number()) value = *label;
  if (label->is_boolean()) value = label->get<bool>() ? 1 : 0;
  if (label->is_string()) {
    // Under 1, a comma can only be the decimal sign.
    const std::string text =
        absl::StrReplaceAll(FieldName(label->get<std::string>()), {{",", "."}});
    if (!absl::SimpleAtod(text, &value))
      value = text == "true" ? 1 : text == "false" ? 0 : kUndefined;
  }
  if (value >= 0 && value <= 1) return value;
  return absl::InvalidArgumentError(
      absl::StrCat("the label \"", attribute, "\" must be a number from 0 to 1"));
}

// They are in `labels`, or as a table has them, in columns of their own.
absl::Status ReadLabels(const Json& fields, RatedTurn& turn) {
  Json labels = Json::object();
  if (const Json* given = FindField(fields, "labels"); !IsBlank(given)) {
    const Json object =
        given->is_string() ? Json::parse(given->get<std::string>(), nullptr, false) : *given;
    if (!object.is_object()) return absl::InvalidArgumentError("\"labels\" must be a JSON object");
    ASSIGN_OR_RETURN(labels, FieldsOf(object));
  }
  for (size_t i = 0; i < kAttributes.size(); ++i) {
    const std::string name = kAttributes[i];
    const Json* label = FindField(labels, name);
    if (label == nullptr) label = FindField(fields, "labels." + name);
    if (label == nullptr) label = FindField(fields, name);
    ASSIGN_OR_RETURN(turn.labels[i], ReadLabel(label, kAttributes[i]));
  }
  if (std::ranges::all_of(turn.labels, [](double label) { return std::isnan(label); })) {
    return absl::InvalidArgumentError("the row has no label of these: " +
                                      absl::StrJoin(kAttributes, ", "));
  }
  return absl::OkStatus();
}

absl::StatusOr<RatedTurn> ReadRatedTurn(const Record& record) {
  const TurnRow row = ReadTurnRow(record, /*to_score=*/true);
  RETURN_IF_ERROR(row.problem);
  const Json& fields = *record.fields;
  RatedTurn turn{.line = row.line,
                 .id = row.id,
                 .digest = Digest(row),
                 .kind = NameIn(fields, "kind"),
                 .group = NameIn(fields, "group"),
                 .words = CountWords(row.response)};
  const std::string dialog = NameIn(fields, "dialog");
  turn.unit = !dialog.empty()       ? "d" + dialog
              : !turn.group.empty() ? "g" + turn.group
                                    : "r" + row.id;
  RETURN_IF_ERROR(ReadLabels(fields, turn));
  return turn;
}

double NumberIn(const Json& object, const char* field) {
  const Json* number = FindField(object, field);
  return number != nullptr && number->is_number() ? number->get<double>() : kUndefined;
}

absl::Status ReadScores(const Json& fields, RatedTurn& turn) {
  const Json* scores = FindField(fields, "scores");
  const double log_likelihood = NumberIn(fields, "log_likelihood");
  const double tokens = NumberIn(fields, "tokens");
  if (scores == nullptr || std::isnan(log_likelihood) || std::isnan(tokens)) {
    return absl::InvalidArgumentError(
        R"(a row needs "scores", "log_likelihood" and "tokens", as `batch --mode score` gives)");
  }
  for (size_t i = 0; i < kAttributes.size(); ++i) {
    turn.scores[i] = NumberIn(*scores, kAttributes[i]);
    if (std::isnan(turn.labels[i]) || (turn.scores[i] >= 0 && turn.scores[i] <= 1)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("the score \"", kAttributes[i], "\" must be a number from 0 to 1"));
  }
  // An empty reply ranks last.
  turn.log_likelihood_per_token =
      tokens > 0 ? log_likelihood / tokens : std::numeric_limits<double>::lowest();
  turn.scored = true;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<RatedTurns> ReadRatedTurns(const InputFile& input) {
  ASSIGN_OR_RETURN(const auto reader, RecordReader::Open(input, TurnColumns()));
  RatedTurns rated;
  std::unordered_map<std::string, int64_t> lines;
  while (const std::optional<Record> record = reader->Next()) {
    absl::StatusOr<RatedTurn> turn = ReadRatedTurn(*record);
    if (turn.ok() && !lines.emplace(turn->id, turn->line).second) {
      turn = RepeatedId(turn->id, lines[turn->id]);
    }
    if (turn.ok()) {
      rated.turns.push_back(*std::move(turn));
    } else if (rated.bad_rows++ == 0) {
      rated.first_error = absl::StrCat("line ", record->line, ": ", turn.status().message());
    }
  }
  RETURN_IF_ERROR(reader->status());
  if (!rated.turns.empty()) return rated;
  return absl::InvalidArgumentError(absl::StrCat(
      input.name(), " has no rated turns", rated.bad_rows > 0 ? "; " : "", rated.first_error));
}

void KeepSample(int units, uint64_t seed, std::vector<RatedTurn>& turns) {
  std::set<uint64_t> lowest;
  for (const RatedTurn& turn : turns) {
    lowest.insert(SeededHash(seed, turn.unit));
    if (std::ssize(lowest) > units) lowest.erase(std::prev(lowest.end()));
  }
  std::erase_if(
      turns, [&](const RatedTurn& turn) { return !lowest.contains(SeededHash(seed, turn.unit)); });
}

absl::Status JoinScores(const std::filesystem::path& results, std::vector<RatedTurn>& turns) {
  std::unordered_map<std::string, RatedTurn*> by_id;
  for (RatedTurn& turn : turns) by_id[turn.id] = &turn;
  std::optional<std::string> settings;
  const auto join = [&](const StoredResult& result) {
    if (!settings) settings = result.settings_digest;
    if (settings != result.settings_digest) {
      return absl::FailedPreconditionError("the row was made with other settings than the first");
    }
    const auto found = by_id.find(result.id);
    if (found == by_id.end()) return absl::OkStatus();
    RatedTurn& turn = *found->second;
    if (turn.scored) return absl::FailedPreconditionError("an earlier row has the same id");
    if (!result.input_digest.empty() && result.input_digest != turn.digest) {
      return absl::FailedPreconditionError(absl::StrCat(
          "these scores were made from another text than line ", turn.line, " of the input"));
    }
    return ReadScores(result.fields, turn);
  };
  return ReadResults(results, join).status();
}

}  // namespace repartee::evaluation

#include <map>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "src/base/status.h"
#include "src/text/utf8.h"
#include "src/toolset/retrieval/readers.h"

namespace repartee::retrieval {
namespace {

using Json = nlohmann::json;
constexpr int kMaxDepth = 64;

// Collects a row's four fields, and keeps nothing of the others however large they are.
class RowParser final : public nlohmann::json_sax<Json> {
 public:
  absl::StatusOr<std::map<std::string, std::string>> Parse(const std::string& line) {
    if (!Json::sax_parse(line, this)) return absl::InvalidArgumentError(problem_);
    if (!fields_.contains("text")) return absl::InvalidArgumentError("the row has no \"text\"");
    return std::move(fields_);
  }

  bool null() override { return InObject(); }
  bool boolean(bool) override { return Unreadable(); }
  bool number_integer(number_integer_t value) override { return Store(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return Store(std::to_string(value)); }
  bool number_float(number_float_t, const string_t& text) override { return Store(text); }
  bool string(string_t& value) override { return Store(std::move(value)); }
  bool binary(binary_t&) override { return Unreadable(); }
  bool start_object(size_t) override { return (depth_ == 0 || Unreadable()) && Enter(); }
  bool start_array(size_t) override { return Unreadable() && Enter(); }
  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return --depth_ >= 0; }

  bool key(string_t& name) override {
    key_ = absl::AsciiStrToLower(absl::StripAsciiWhitespace(name));
    return true;
  }

  bool parse_error(size_t position, const std::string&, const Json::exception&) override {
    return Fail("not valid JSON at byte " + std::to_string(position) +
                "; each line must hold one whole object");
  }

 private:
  bool Fail(std::string problem) {
    problem_ = std::move(problem);
    return false;
  }
  bool InObject() { return depth_ > 0 || Fail("each line must hold one JSON object"); }
  bool Enter() { return ++depth_ <= kMaxDepth || Fail("the row is nested too deeply"); }
  bool Wanted() const {
    return depth_ == 1 && (key_ == "id" || key_ == "title" || key_ == "url" || key_ == "text");
  }
  bool Unreadable() {
    return InObject() && (!Wanted() || Fail('"' + key_ + "\" must be a string"));
  }
  bool Store(std::string value) {
    if (!Wanted()) return InObject();
    return fields_.emplace(key_, std::move(value)).second || Fail('"' + key_ + "\" is given twice");
  }

  int depth_ = 0;
  std::string key_;
  std::string problem_;
  std::map<std::string, std::string> fields_;
};

}  // namespace

absl::Status ReadJsonLines(LineReader& lines, const SourceLabels& labels, PassageSplitter& out) {
  for (std::string line; lines.Next(line);) {
    if (TrimLeadingSpace(line).empty()) continue;
    ASSIGN_OR_RETURN(auto row, RowParser().Parse(RepairUtf8(line)));
    RETURN_IF_ERROR(out.StartSection(row["id"], row["title"].empty() ? labels.title : row["title"],
                                     row["url"].empty() ? labels.url : row["url"]));
    RETURN_IF_ERROR(out.AddText(row["text"]));
  }
  return absl::OkStatus();
}

}  // namespace repartee::retrieval

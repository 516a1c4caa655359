#include "src/text/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <cstdint>
#include <limits>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "src/base/status.h"

namespace repartee {
namespace {

std::string ErrorText(int code) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(code, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

// The size of the escape, or else the character, that `pattern` starts with.
size_t ItemSize(std::string_view pattern) {
  if (pattern.starts_with("\\p{") || pattern.starts_with("\\P{")) {
    return std::min(pattern.find('}'), pattern.size() - 1) + 1;
  }
  return pattern.size() > 1 && pattern.front() == '\\' ? 2 : 1;
}

// Whether the two libraries disagree on the syntax that `pattern` starts with.
bool DialectsDiffer(std::string_view pattern, bool in_class) {
  if (pattern.size() > 1 && pattern.front() == '\\') {
    constexpr std::string_view kSharedEscapes = "sSpPdDrntf";
    return absl::ascii_isalnum(pattern[1]) && kSharedEscapes.find(pattern[1]) == pattern.npos;
  }
  if (in_class) return pattern.starts_with('[') || pattern.starts_with("&&");
  return pattern.starts_with('^') || pattern.starts_with('$') || pattern.starts_with("}+") ||
         pattern.starts_with("{,") || pattern.starts_with("(?m");
}

absl::StatusOr<std::string> ToPcre2(std::string_view pattern) {
  std::string result;
  bool in_class = false;
  while (!pattern.empty()) {
    if (DialectsDiffer(pattern, in_class)) {
      return absl::UnimplementedError(
          absl::StrCat("the syntax at `", std::string(pattern), "` is not implemented"));
    }
    const std::string_view item = pattern.substr(0, ItemSize(pattern));
    if (item == "[" || item == "]") in_class = item == "[";
    // PCRE2's own \s also matches U+180E.
    result += item == "\\s" ? "\\p{White_Space}" : item == "\\S" ? "\\P{White_Space}" : item;
    pattern.remove_prefix(item.size());
  }
  return result;
}

// Each thread has one. A match is read before the next begins, so nested splits can share it.
class Matcher {
 public:
  // A run of spaces is backtracked over once, so the default limit would cap its length.
  Matcher() { pcre2_set_match_limit(context_.get(), std::numeric_limits<uint32_t>::max()); }

  // Negative for no match or an error.
  int Match(const pcre2_code* code, std::string_view text, size_t from) {
    return pcre2_match(code, reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), from,
                       PCRE2_NO_UTF_CHECK, data_.get(), context_.get());
  }
  size_t begin() const { return pcre2_get_ovector_pointer(data_.get())[0]; }
  size_t end() const { return pcre2_get_ovector_pointer(data_.get())[1]; }

 private:
  std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data_{
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> context_{
      pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

thread_local Matcher matcher;

}  // namespace

Regex::Regex(pcre2_code* code) : code_(code, pcre2_code_free) {}

absl::StatusOr<Regex> Regex::Compile(std::string_view pattern) {
  ASSIGN_OR_RETURN(const std::string source, ToPcre2(pattern));
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
                                   PCRE2_UTF | PCRE2_UCP, &error, &offset, nullptr);
  if (code == nullptr) return absl::InvalidArgumentError(ErrorText(error));
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);  // If this fails, PCRE2 interprets the pattern.
  Regex regex(code);
  uint32_t matches_empty = 0;
  pcre2_pattern_info(code, PCRE2_INFO_MATCHEMPTY, &matches_empty);
  if (matches_empty != 0) return absl::UnimplementedError("empty matches are not implemented");
  return regex;
}

std::string Regex::Quote(std::string_view text) {
  std::string pattern;
  for (const char byte : text) {
    if (absl::ascii_ispunct(byte)) pattern += '\\';
    pattern += byte;
  }
  return pattern;
}

bool Regex::Finds(std::string_view text) const {
  return !text.empty() && matcher.Match(code_.get(), text, 0) >= 0;
}

absl::Status Regex::Split(std::string_view text,
                          absl::FunctionRef<absl::Status(std::string_view)> visit) const {
  size_t done = 0;
  while (done < text.size()) {
    const int result = matcher.Match(code_.get(), text, done);
    if (result == PCRE2_ERROR_NOMATCH) return visit(text.substr(done));
    if (result < 0) {
      return absl::InvalidArgumentError(absl::StrCat("cannot split the text: ", ErrorText(result)));
    }
    const size_t begin = matcher.begin();
    const size_t end = matcher.end();
    if (done < begin) RETURN_IF_ERROR(visit(text.substr(done, begin - done)));
    RETURN_IF_ERROR(visit(text.substr(begin, end - begin)));
    done = end;
  }
  return absl::OkStatus();
}

}  // namespace repartee

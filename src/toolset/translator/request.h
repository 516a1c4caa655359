#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "src/toolset/translator/languages.h"

namespace re2 {
class RE2;
}

namespace repartee::translator {

// Languages are spelled as in the query.
struct Request {
  std::string text;    // Valid UTF-8, without the quotes around it.
  std::string source;  // Empty when the query does not say.
  std::string target;
};

// Tells requests for a translation from other queries. Thread-safe.
class RequestParser {
 public:
  explicit RequestParser(const Languages& languages);

  // `query` may hold any bytes.
  std::optional<Request> Parse(std::string_view query) const;

 private:
  struct Pattern {
    std::shared_ptr<const re2::RE2> expression;
    bool ambiguous = false;
  };
  std::vector<Pattern> patterns_;
};

}  // namespace repartee::translator

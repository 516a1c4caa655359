#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace repartee::translator {

struct Language {
  std::string name;  // In English.
  std::string code;  // Two names of one language share it.
};

// The languages that a query may name, whether or not a model translates them.
class Languages {
 public:
  Languages();  // The common ones.

  // `entry` is a known name, or `NAME:CODE`, which adds the language or changes its code.
  absl::StatusOr<Language> Declare(const std::string& entry);

  // Ignores letter case. An unknown language has no code.
  Language Find(const std::string& name) const;
  const std::vector<Language>& all() const { return all_; }

 private:
  std::vector<Language> all_;
};

}  // namespace repartee::translator

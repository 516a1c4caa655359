// What a test program tells the suites about the back ends that it was linked with.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "src/backend/backend.h"

namespace repartee {

// One back end with one weight format.
struct Subject {
  std::string name;  // Letters and digits: it ends each test's name.
  absl::StatusOr<std::unique_ptr<Backend>> (*create)(const BackendOptions&) = nullptr;
  WeightFormat weights = WeightFormat::kF32;
  // When this fails, the tests are skipped with its message.
  absl::Status (*find_device)() = absl::OkStatus;
  // Whether a product rounds its rows to int8 too, and not only its weights.
  bool int8_rows = false;
  bool loads_slowly = false;  // Too slowly for a vocabulary of real size.

  friend void PrintTo(const Subject& subject, std::ostream* out) { *out << subject.name; }
};

// Each test program defines this.
std::vector<Subject> Subjects();

}  // namespace repartee

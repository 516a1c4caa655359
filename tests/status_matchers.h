// GoogleTest helpers for absl::Status and absl::StatusOr.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "src/base/status.h"

namespace repartee {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& value) {
  return value.status();
}

// Succeeds when `result` failed with `code` and its message holds `text`.
template <typename Result>
testing::AssertionResult FailsWith(const Result& result, absl::StatusCode code,
                                   const std::string& text = "") {
  const absl::Status status = StatusOf(result);
  if (status.code() == code && std::string(status.message()).find(text) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "got " << status;
}

}  // namespace repartee

#define EXPECT_OK(expression) EXPECT_EQ(::repartee::StatusOf(expression), absl::OkStatus())
#define ASSERT_OK(expression) ASSERT_EQ(::repartee::StatusOf(expression), absl::OkStatus())

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define REPARTEE_ASSERT_OK_AND_ASSIGN(holder, target, expression) \
  auto holder = (expression);                                     \
  ASSERT_OK(holder);                                              \
  target = *std::move(holder)
// NOLINTEND(bugprone-macro-parentheses)
#define ASSERT_OK_AND_ASSIGN(target, expression) \
  REPARTEE_ASSERT_OK_AND_ASSIGN(REPARTEE_JOIN(status_or_, __LINE__), target, expression)

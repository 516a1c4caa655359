// Context and early returns for absl::Status and absl::StatusOr.
#pragma once

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace repartee {

// Puts "`context`: " before the message of a failure. An OK status stays as it is.
inline absl::Status Annotate(const std::string& context, const absl::Status& status) {
  return {status.code(), context + ": " + std::string(status.message())};
}

}  // namespace repartee

#define RETURN_IF_ERROR(expression)                                         \
  do {                                                                      \
    if (absl::Status failure = (expression); !failure.ok()) return failure; \
  } while (false)

#define REPARTEE_JOIN_INNER(a, b) a##b
#define REPARTEE_JOIN(a, b) REPARTEE_JOIN_INNER(a, b)

// `target` may be a declaration, so it cannot be put in parentheses.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define REPARTEE_ASSIGN_OR_RETURN(holder, target, expression) \
  auto holder = (expression);                                 \
  if (!holder.ok()) return holder.status();                   \
  target = *std::move(holder)
// NOLINTEND(bugprone-macro-parentheses)

#define ASSIGN_OR_RETURN(target, expression) \
  REPARTEE_ASSIGN_OR_RETURN(REPARTEE_JOIN(status_or_, __LINE__), target, expression)

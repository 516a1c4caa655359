#pragma once

#include "absl/status/statusor.h"
#include "repartee/v1/dialog.pb.h"

namespace repartee {

// INVALID_ARGUMENT, naming the field as "options.NAME", unless every value is in its range.
absl::Status CheckOptions(const v1::Options& options);

// A turn's options: the server's, overlaid with the request's. Every field is set, the seed too.
absl::StatusOr<v1::Options> ResolveOptions(const v1::Options& server, const v1::Options& request);

}  // namespace repartee

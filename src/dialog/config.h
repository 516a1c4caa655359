#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "repartee/v1/config.pb.h"

namespace repartee {

// Reads configs/defaults.txtpb and overlays `file`, unless that is empty. Each role in
// configs/roles is added, unless `file` has one of its name. An error names the file, the line and
// the cause.
absl::StatusOr<v1::Config> LoadConfig(const std::filesystem::path& file = {});

// Sets in `base` each field that `changes` sets. Unlike MergeFrom, a list replaces the old list.
// Both have the same type.
void Overlay(const google::protobuf::Message& changes, google::protobuf::Message& base);

}  // namespace repartee

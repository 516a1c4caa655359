// The parts that a request may ask the model to play.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "repartee/v1/config.pb.h"

namespace repartee {

// Immutable, so thread-safe.
class Roles {
 public:
  // `tools` are those that research can query. A bad role is an error that names it.
  static absl::StatusOr<Roles> Create(const v1::DialogConfig& config,
                                      std::span<const std::string> tools);

  // An empty name gives a role that changes nothing. The result lives as long as this object.
  absl::StatusOr<const v1::RoleConfig*> Find(std::string_view name) const;

  // Sets `roles` and `default_role`.
  void Describe(v1::ModelInfo& info) const;

 private:
  std::vector<v1::RoleConfig> offered_;
  std::vector<v1::RoleConfig> lacking_tools_;
  std::string default_;
};

// A server's options, with the role's weights in place of its own.
v1::Options WithRole(v1::Options options, const v1::RoleConfig& role);

}  // namespace repartee

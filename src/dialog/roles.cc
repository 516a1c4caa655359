#include "src/dialog/roles.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "src/base/status.h"
#include "src/dialog/conversation.h"
#include "src/dialog/options.h"
#include "src/dialog/wording.h"
#include "src/text/utf8.h"

namespace repartee {
namespace {

constexpr size_t kMaxNameBytes = 64;

std::string Quoted(std::string_view name) {
  return absl::StrCat("role \"", RepairUtf8(TruncateUtf8(name, kMaxNameBytes)), "\"");
}

const v1::RoleConfig* Named(const std::string& name, const std::vector<v1::RoleConfig>& roles) {
  const auto role = std::ranges::find_if(
      roles, [&](const v1::RoleConfig& one) { return absl::EqualsIgnoreCase(one.name(), name); });
  return role == roles.end() ? nullptr : &*role;
}

absl::Status CheckRole(const v1::RoleConfig& role, const v1::Options& options) {
  const auto allowed = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; };
  const std::string& name = role.name();
  if (name.empty() || name.size() > kMaxNameBytes || !std::ranges::all_of(name, allowed)) {
    return absl::InvalidArgumentError(
        absl::StrCat("name must be 1 to ", kMaxNameBytes, R"( letters, digits, "-" and "_")"));
  }
  for (const std::string& text : {role.description(), role.system_prompt(), role.fallback()}) {
    RETURN_IF_ERROR(CheckUtf8(text));
  }
  if (role.has_fallback() && TrimSpace(role.fallback()).empty()) {
    return absl::InvalidArgumentError("fallback must not be empty");
  }
  RETURN_IF_ERROR(ReadOpening(role.opening()).status());
  return CheckOptions(WithRole(options, role));
}

}  // namespace

absl::StatusOr<Roles> Roles::Create(const v1::DialogConfig& config,
                                    std::span<const std::string> tools) {
  Roles roles;
  const auto present = [&](const std::string& tool) { return std::ranges::count(tools, tool) > 0; };
  for (const v1::RoleConfig& role : config.roles()) {
    RETURN_IF_ERROR(Annotate(Quoted(role.name()), CheckRole(role, config.options())));
    if (Named(role.name(), roles.offered_) || Named(role.name(), roles.lacking_tools_)) {
      return absl::InvalidArgumentError(Quoted(role.name()) + " is defined twice");
    }
    const bool offered = std::all_of(role.tools().begin(), role.tools().end(), present);
    (offered ? roles.offered_ : roles.lacking_tools_).push_back(role);
  }
  ASSIGN_OR_RETURN(const v1::RoleConfig* chosen, roles.Find(config.default_role()));
  roles.default_ = chosen->name();
  return roles;
}

absl::StatusOr<const v1::RoleConfig*> Roles::Find(std::string_view name) const {
  if (name.empty()) return &v1::RoleConfig::default_instance();
  if (const v1::RoleConfig* role = Named(std::string(name), offered_)) return role;
  const v1::RoleConfig* lacking = Named(std::string(name), lacking_tools_);
  const auto name_of = [](std::string* out, const v1::RoleConfig& role) { *out += role.name(); };
  return absl::InvalidArgumentError(absl::StrCat(
      Quoted(name),
      lacking ? " needs research with " + absl::StrJoin(lacking->tools(), " and ") : " is unknown",
      offered_.empty() ? "; this server has no roles" : "; this server's roles are ",
      absl::StrJoin(offered_, ", ", name_of)));
}

void Roles::Describe(v1::ModelInfo& info) const {
  for (const v1::RoleConfig& role : offered_) {
    v1::RoleInfo& entry = *info.add_roles();
    entry.set_name(role.name());
    entry.set_description(role.description());
  }
  info.set_default_role(default_);
}

v1::Options WithRole(v1::Options options, const v1::RoleConfig& role) {
  options.mutable_weights()->MergeFrom(role.weights());
  return options;
}

}  // namespace repartee

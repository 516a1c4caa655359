#include "src/jobs/digest.h"

#include <boost/uuid/name_generator_sha1.hpp>

#include "absl/strings/str_cat.h"

namespace repartee {
namespace {

// From SHA-1. Bytes 6 and 8 of a UUID hold its version, so they are left out.
uint64_t Hash(const std::string& text) {
  const boost::uuids::uuid uuid =
      boost::uuids::name_generator_sha1(boost::uuids::ns::oid())(text.data(), text.size());
  uint64_t hash = 0;
  for (const int i : {0, 1, 2, 3, 4, 5, 7, 9}) hash = hash << 8 | uuid.begin()[i];
  return hash;
}

}  // namespace

std::string Digest(const std::string& text) {
  return absl::StrCat(absl::Hex(Hash(text), absl::kZeroPad16));
}

std::string Digest(const TurnRow& row) {
  return Digest(row.ConversationKey() + '=' + row.response);
}

uint64_t SeededHash(uint64_t seed, const std::string& name) {
  return Hash(absl::StrCat(seed, ":", name));
}

}  // namespace repartee

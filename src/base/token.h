#pragma once

#include <cstdint>
#include <vector>

namespace repartee {

using Token = int32_t;
using Tokens = std::vector<Token>;

}  // namespace repartee

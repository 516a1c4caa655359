#pragma once

#include <memory>
#include <string>
#include <vector>

#include "src/text/tokenizer.h"

namespace repartee {

// A tokenizer that needs no files, for models with random weights. Ids 0 to 255 are the bytes, and
// id 256 + i is `control_tokens[i]`, which must not be empty.
std::unique_ptr<Tokenizer> MakeByteTokenizer(const std::vector<std::string>& control_tokens);

}  // namespace repartee

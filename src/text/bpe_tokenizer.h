#pragma once

#include <memory>

#include "src/text/tokenizer.h"
#include "src/text/tokenizer_files.h"

namespace repartee {

// The tokenizer that a tokenizer.json with a BPE model describes.
absl::StatusOr<std::unique_ptr<Tokenizer>> MakeBpeTokenizer(TokenizerFiles files);

}  // namespace repartee

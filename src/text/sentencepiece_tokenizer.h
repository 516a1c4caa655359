#pragma once

#include <filesystem>
#include <memory>

#include "src/text/tokenizer.h"
#include "src/text/tokenizer_files.h"

namespace repartee {

// The SentencePiece model in `path`, with the added tokens that `files` declare.
absl::StatusOr<std::unique_ptr<Tokenizer>> MakeSentencePieceTokenizer(
    const std::filesystem::path& path, TokenizerFiles& files);

}  // namespace repartee

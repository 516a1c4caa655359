#pragma once

#include <string>

#include "src/backend/backend.h"
#include "src/toolset/translator/model.h"

namespace repartee::translator {

// With its prompt. A translation may be twice as long, and must fit T5's window.
inline constexpr int kMaxSentenceTokens = 256;

// Loads a T5 checkpoint, by folder or Hugging Face id, on a CPU back end of its own. It decodes
// greedily. A sentence that it cannot read, spell or finish is an error, but an odd character that
// its vocabulary lacks comes out as U+FFFD.
ModelLoader T5Loader(std::string model, WeightFormat weights, int threads);

}  // namespace repartee::translator

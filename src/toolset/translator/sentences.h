#pragma once

#include <string>
#include <vector>

namespace repartee::translator {

// The sentences of `text`, each clean and on one line. T5 was trained on one at a time, and drops
// some when given several. So unlike retrieval, this cuts at every line break, and whatever the
// letter case on either side of a full stop.
std::vector<std::string> SentencesOf(const std::string& text);

}  // namespace repartee::translator

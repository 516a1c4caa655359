#pragma once

#include <string>
#include <string_view>

namespace repartee::retrieval {

// These surround each word of a passage that matched. Clean text never holds them.
inline constexpr char kMatchStart = '\x01';
inline constexpr char kMatchEnd = '\x02';

// The run of whole sentences, of at most `max_bytes`, that holds the most different matches.
// It comes without the marks.
std::string ChooseSnippet(std::string_view marked_text, size_t max_bytes);

}  // namespace repartee::retrieval

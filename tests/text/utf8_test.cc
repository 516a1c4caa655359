#include "src/text/utf8.h"

#include <random>

#include "tests/status_matchers.h"

namespace repartee {
namespace {

TEST(Utf8, RefusesOverlongFormsSurrogatesAndCodesPastTheLast) {
  EXPECT_TRUE(IsValidUtf8(std::string("a\0é你🦊\uFFFF", 14)));
  for (const char* bad : {"\xFF", "\x80", "\xC0\xAF", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xC3"}) {
    EXPECT_FALSE(IsValidUtf8(bad));
  }
  EXPECT_TRUE(FailsWith(CheckUtf8("é\xFF"), absl::StatusCode::kInvalidArgument, "byte 2"));
}

TEST(Utf8, RepairReplacesOnlyBadBytes) { EXPECT_EQ(RepairUtf8("a\xFFé\xC3"), "a\uFFFDé\uFFFD"); }

TEST(Utf8, TruncationStopsBeforeACutCharacter) {
  EXPECT_EQ(TruncateUtf8("café", 4), "caf");
  EXPECT_EQ(TruncateUtf8("café", 5), "café");
  EXPECT_EQ(TruncateUtf8("🦊🦊", 7), "🦊");
  EXPECT_EQ(TruncateUtf8("🦊", 0), "");
}

TEST(Utf8, TrimsUnicodeSpace) {
  EXPECT_EQ(TrimLeadingSpace("\u3000\n\u00a0a "), "a ");
  EXPECT_EQ(TrimTrailingSpace(" é\u2028\t"), " é");
  EXPECT_EQ(TrimTrailingSpace("\u200b"), "\u200b");
}

TEST(Utf8, AnyBytesRepairToTextThatTruncatesAnywhere) {
  std::mt19937 random(1);
  const std::string alphabet = "a \xC3\xA9\xE4\xBD\xA0\xF0\x9F\xA6\x8A\xED\xFF";
  for (int round = 0; round < 2000; ++round) {
    std::string bytes;
    for (int i = 0; i < 10; ++i) bytes += alphabet[random() % alphabet.size()];
    const std::string text = RepairUtf8(bytes);
    ASSERT_TRUE(IsValidUtf8(text));
    const size_t limit = random() % text.size();
    const std::string_view cut = TruncateUtf8(text, limit);
    ASSERT_TRUE(IsValidUtf8(cut));
    ASSERT_LE(cut.size(), limit);
    ASSERT_GT(cut.size() + FirstCharacter(text.substr(cut.size())).size, limit);
  }
}

}  // namespace
}  // namespace repartee

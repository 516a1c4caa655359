#include "src/text/tokenizer.h"

#include <regex>
#include <thread>

#include "src/text/byte_tokenizer.h"
#include "src/text/utf8.h"
#include "tests/text/fixture.h"

namespace repartee {
namespace {

using testing::Contains;
using testing::ElementsAre;
constexpr absl::StatusCode kInvalid = absl::StatusCode::kInvalidArgument;

void ExpectReferenceIds(const TokenizerFolder& folder) {
  ASSERT_OK_AND_ASSIGN(const auto tokenizer, folder.Load());
  std::vector<JsonFields> entries = folder.Reference("texts");
  ASSERT_FALSE(entries.empty());
  for (JsonFields& entry : entries) {
    const std::string text = entry.Text("text");
    EXPECT_EQ(tokenizer->EncodeRaw(text).value(), ReferenceIds(entry)) << text;
  }
}

TEST(Tokenizer, GivesTheReferenceIds) {
  for (const char* fixture : {"chatml", "qwen3", "llama3", "llama2", "lamda"}) {
    SCOPED_TRACE(fixture);
    ExpectReferenceIds(TokenizerFolder(fixture));
  }
}

class EveryTokenizer : public testing::TestWithParam<std::string> {
 protected:
  std::unique_ptr<Tokenizer> tokenizer_ = GetParam() == "bytes"
                                              ? MakeByteTokenizer({"</s>", "RESPONSE"})
                                              : TokenizerFolder(GetParam()).Load().value();
};

INSTANTIATE_TEST_SUITE_P(, EveryTokenizer,
                         testing::Values("chatml", "qwen3", "llama3", "llama2", "lamda", "bytes"),
                         [](const auto& test) { return test.param; });

TEST_P(EveryTokenizer, TextRoundTripsAndGivesNoControlToken) {
  std::mt19937 random(2);
  int raw_controls = 0;
  for (int round = 0; round < 500; ++round) {
    const std::string text = "a" + RandomText(random);  // Metaspace loses a leading space.
    ASSERT_OK_AND_ASSIGN(const Tokens tokens, tokenizer_->EncodeText(text));
    ASSERT_EQ(CountControls(*tokenizer_, tokens), 0) << text;
    ASSERT_EQ(tokenizer_->Decode(tokens), text);
    raw_controls += CountControls(*tokenizer_, tokenizer_->EncodeRaw(text).value());
  }
  EXPECT_GT(raw_controls, 0);
}

TEST_P(EveryTokenizer, AnyIdsDecodeToValidText) {
  std::mt19937 random(3);
  for (int round = 0; round < 500; ++round) {
    Tokens tokens(random() % 8);
    for (Token& token : tokens) token = static_cast<Token>(random() % 340) - 5;
    ASSERT_TRUE(IsValidUtf8(tokenizer_->Decode(tokens)));
  }
}

TEST_P(EveryTokenizer, ControlTokensAreNotPrinted) {
  Tokens controls;
  for (Token id = 0; id < tokenizer_->size(); ++id) {
    if (tokenizer_->IsControl(id)) controls.push_back(id);
  }
  EXPECT_GE(controls.size(), 2);
  EXPECT_EQ(tokenizer_->Decode(controls), "");
}

TEST_P(EveryTokenizer, ACharacterSplitAcrossTokensIsWholeOrAbsent) {
  ASSERT_OK_AND_ASSIGN(Tokens tokens, tokenizer_->EncodeText("a🦊"));
  EXPECT_EQ(tokenizer_->Decode(tokens), "a🦊");
  for (int cut = 1; cut <= 4; ++cut) {
    EXPECT_EQ(tokenizer_->Decode(std::span(tokens).first(tokens.size() - cut)), "a");
  }
  tokens.erase(tokens.end() - 4, tokens.end() - 1);
  EXPECT_EQ(tokenizer_->Decode(tokens), "a\uFFFD");
}

TEST_P(EveryTokenizer, RefusesInvalidUtf8) {
  EXPECT_TRUE(FailsWith(tokenizer_->EncodeText("ab\xFF"), kInvalid, "byte 2"));
  EXPECT_TRUE(FailsWith(tokenizer_->EncodeRaw("ab\xFF"), kInvalid, "byte 2"));
}

TEST_P(EveryTokenizer, FindsOnlyWholePieces) {
  EXPECT_EQ(tokenizer_->Decode(Tokens{tokenizer_->Find("1").value_or(-1)}), "1");
  EXPECT_EQ(tokenizer_->Find("no such piece"), std::nullopt);
  EXPECT_EQ(tokenizer_->Find(""), std::nullopt);
}

// Quadratic work on any of these would outlast the suite's time limit.
TEST_P(EveryTokenizer, EncodesLongRuns) {
  for (const std::string unit : {"the", " ", "\u0334\u0316"}) {
    std::string text = "1";
    while (text.size() < 300'000) text += unit;
    ASSERT_OK_AND_ASSIGN(const Tokens tokens, tokenizer_->EncodeRaw(text));
    EXPECT_EQ(tokenizer_->Decode(tokens).size(), text.size());
  }
}

TEST_P(EveryTokenizer, ThreadsGetTheSameIds) {
  const std::string text = "it's the 12th  time\n\nhere";
  const Tokens expected = tokenizer_->EncodeText(text).value();
  const auto encode = [&] {
    for (int i = 0; i < 500; ++i) ASSERT_EQ(tokenizer_->EncodeText(text).value(), expected);
  };
  const std::jthread other(encode);
  encode();
}

TEST(Bpe, MergesMayBeStrings) {
  const TokenizerFolder folder("chatml");
  const std::string pairs = folder.Read("tokenizer.json");
  const std::string strings =
      std::regex_replace(pairs, std::regex(R"re(\["([^"]+)", "([^"]+)"\])re"), "\"$1 $2\"");
  ASSERT_NE(strings, pairs);
  folder.Write("tokenizer.json", strings);
  ExpectReferenceIds(folder);
}

TEST(Bpe, AMergeOfAnyOtherTypeIsRefused) {
  for (const std::string merge : {"7", "null", "{}", R"("ab")", R"("a b c")", R"(["a"])",
                                  R"(["a", 1])", R"(["a", "b", "c"])", R"("no such")"}) {
    const TokenizerFolder folder("chatml");
    folder.ReplaceFirst("tokenizer.json", R"("merges": [)", R"("merges": [)" + merge + ",");
    EXPECT_TRUE(FailsWith(folder.Load(), kInvalid, "model.merges[0]")) << merge;
  }
}

TEST(Bpe, WhatIsNotImplementedIsNamed) {
  const std::vector<std::array<std::string, 3>> edits = {
      {R"("NFC")", R"("Lowercase")", "Lowercase"},
      {R"("Split")", R"("Punctuation")", "Punctuation"},
      {R"("Isolated")", R"("Removed")", "Removed"},
      {R"("invert": false)", R"("invert": true)", "invert"},
      {R"("invert": false)", R"("invert": 0)", "true or false"},
      {R"("invert": false)", R"("banana": 1)", "banana"},
      {R"("Regex": ")", R"("Regex": "\\w|)", "\\w"},
      {R"("Regex": ")", R"("Regex": "a{2}+|)", "}+"},
      {R"("Regex": ")", R"("Regex": "a*|)", "empty matches"},
      {R"("Regex": ")", R"("Regex": "()", "parenthesis"},
      {R"("BPE")", R"("WordPiece")", "WordPiece"},
      {R"("dropout": null)", R"("dropout": 0.1)", "dropout"},
      {R"("dropout": null)", R"("banana": 1)", "model.banana"},
      {R"("end_of_word_suffix": null)", R"("end_of_word_suffix": "</w>")", "end_of_word_suffix"},
      {R"("decoder": {"type": "ByteLevel")", R"("decoder": {"type": "CTC")", "CTC"},
      {R"("version": "1.0")", R"("version": "2.0")", "version"},
      {R"("version": "1.0")", R"("banana": 1)", "banana"},
      {R"("!": 0)", R"("!": -1)", "model.vocab"},
      {R"("!": 0)", R"("!": 2000000000)", "model.vocab"},
      {R"("id": 319)", R"("id": 400)", "</think>"},
      {R"("id": 319, "content": "</think>")", R"("id": 0, "content": "!")", "plain text"},
      {R"("model": {)", R"("model": {{)", "JSON"},
  };
  for (const auto& [from, to, named] : edits) {
    const TokenizerFolder folder("qwen3");
    folder.ReplaceFirst("tokenizer.json", from, to);
    EXPECT_TRUE(FailsWith(folder.Load(), kInvalid, named)) << to;
  }
}

TEST(Tokenizer, NoMergeOrPieceGivesAnAddedTokenFromText) {
  for (const auto& [fixture, piece] :
       {std::pair("chatml", "he"), {"llama3", "he"}, {"lamda", "\u2581the"}}) {
    const TokenizerFolder folder(fixture);
    ASSERT_OK_AND_ASSIGN(const auto before, folder.Load());
    const Token id = before->Find(piece).value_or(-1);
    ASSERT_THAT(before->EncodeText("he,he the").value(), Contains(id));

    folder.Write("added_tokens.json",
                 "{\"" + std::string(piece) + "\": " + std::to_string(id) + "}");
    ASSERT_OK_AND_ASSIGN(const auto after, folder.Load());
    EXPECT_TRUE(after->IsControl(id));
    EXPECT_EQ(after->Decode(after->EncodeText("he,he the").value()), "he,he the");
  }
}

TEST(Tokenizer, AddedTokensMayBeOnlyInTheConfig) {
  for (const char* fixture : {"chatml", "lamda"}) {
    const TokenizerFolder folder(fixture);
    const int size = folder.Load().value()->size();
    folder.Write("tokenizer_config.json", R"({"added_tokens_decoder": {")" + std::to_string(size) +
                                              R"(": {"content": "<x>", "rstrip": true}}})");
    ASSERT_OK_AND_ASSIGN(const auto tokenizer, folder.Load());
    EXPECT_EQ(tokenizer->size(), size + 1);
    EXPECT_THAT(tokenizer->EncodeRaw("<x> \n").value(), ElementsAre(size));
  }
}

TEST(SentencePiece, UserDefinedAndControlSymbolsAreControlTokens) {
  ASSERT_OK_AND_ASSIGN(const auto tokenizer, TokenizerFolder("lamda").Load());
  for (const char* piece : {"</s>", "RESPONSE", "UNSAFE", "SAFE", "SENSIBLE", "INTERESTING"}) {
    EXPECT_TRUE(tokenizer->IsControl(tokenizer->Find(piece).value_or(-1))) << piece;
  }
}

TEST(SentencePiece, BadOrMissingFilesAreNamed) {
  const TokenizerFolder folder("lamda");
  folder.Write("tokenizer_config.json", R"({"legacy": false})");
  EXPECT_TRUE(FailsWith(folder.Load(), kInvalid, "legacy"));
  folder.Write("tokenizer_config.json", "{}");
  for (const std::string& bytes : {folder.Read("tokenizer.model").substr(0, 1001), std::string(),
                                   std::string("version 1\nsize 499723\n")}) {
    folder.Write("tokenizer.model", bytes);
    EXPECT_TRUE(FailsWith(folder.Load(), kInvalid, "tokenizer.model is not a SentencePiece"));
  }
  std::filesystem::remove(folder.path() / "tokenizer.model");
  EXPECT_TRUE(FailsWith(folder.Load(), absl::StatusCode::kNotFound, "has no tokenizer.json"));
}

}  // namespace
}  // namespace repartee

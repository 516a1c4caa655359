pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8>=10.40)
# Its pkg-config file may add a shared protobuf, which must stay out: see proto/CMakeLists.txt.
find_library(SENTENCEPIECE_LIBRARY sentencepiece REQUIRED)

repartee_library(utf8
  SOURCES utf8.cc
  DEPS repartee_base PkgConfig::utf8proc)

repartee_library(text
  SOURCES
    added_tokens.cc
    bpe_model.cc
    bpe_tokenizer.cc
    byte_alphabet.cc
    byte_tokenizer.cc
    decoder.cc
    normalizer.cc
    pre_tokenizer.cc
    regex.cc
    sentencepiece_model.cc
    sentencepiece_tokenizer.cc
    tokenizer.cc
    tokenizer_files.cc
  DEPS
    repartee_utf8 absl::flat_hash_map absl::function_ref repartee_json_fields
    PkgConfig::pcre2 ${SENTENCEPIECE_LIBRARY})

pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8>=10.40)

repartee_library(utf8
  SOURCES utf8.cc
  DEPS repartee_base PkgConfig::utf8proc)

repartee_library(text
  SOURCES
    added_tokens.cc
    byte_tokenizer.cc
    json_object.cc
    regex.cc
  DEPS
    repartee_utf8 absl::flat_hash_map absl::function_ref nlohmann_json::nlohmann_json
    PkgConfig::pcre2)

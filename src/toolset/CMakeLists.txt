find_package(Boost REQUIRED)
pkg_check_modules(toolset_libraries REQUIRED IMPORTED_TARGET GLOBAL libcmark re2 sqlite3 udunits)
pkg_check_modules(libxml REQUIRED IMPORTED_TARGET GLOBAL libxml-2.0)

repartee_library(toolset
  SOURCES
    calculator/calculator.cc
    calculator/calendar.cc
    calculator/dates.cc
    calculator/expression.cc
    calculator/functions.cc
    calculator/lexer.cc
    calculator/number.cc
    calculator/phrasing.cc
    calculator/quantity.cc
    calculator/units.cc
    index_builder.cc
    retrieval/database.cc
    retrieval/html_reader.cc
    retrieval/index_format.cc
    retrieval/markdown_reader.cc
    retrieval/passage.cc
    retrieval/ranking.cc
    retrieval/readers.cc
    retrieval/retrieval.cc
    retrieval/row_reader.cc
    retrieval/snippet.cc
    retrieval/sources.cc
    toolset.cc
  DEPS repartee_base repartee_rows repartee_utf8 absl::cleanup absl::time Boost::headers
    nlohmann_json::nlohmann_json PkgConfig::toolset_libraries)
target_link_libraries(repartee_toolset PRIVATE PkgConfig::libxml)

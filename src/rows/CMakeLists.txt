find_library(CSV_LIBRARY csv REQUIRED)

repartee_library(rows
  SOURCES
    csv_reader.cc
    input_file.cc
    line_reader.cc
    record_reader.cc
    turn_row.cc
  DEPS repartee_base repartee_utf8 absl::cleanup nlohmann_json::nlohmann_json ${CSV_LIBRARY})

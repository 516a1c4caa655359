repartee_library(json_fields
  SOURCES json_fields.cc
  DEPS repartee_base nlohmann_json::nlohmann_json)

repartee_library(checkpoint
  SOURCES
    adapter_file.cc
    checkpoint.cc
    families.cc
    folder_weights.cc
    hub.cc
    random_weights.cc
    safetensors.cc
  DEPS repartee_json_fields repartee_model ZLIB::ZLIB)

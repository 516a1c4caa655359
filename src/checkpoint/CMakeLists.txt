repartee_library(checkpoint
  SOURCES
    checkpoint.cc
    families.cc
    folder_weights.cc
    hub.cc
    json_fields.cc
    random_weights.cc
    safetensors.cc
  DEPS repartee_model nlohmann_json::nlohmann_json)

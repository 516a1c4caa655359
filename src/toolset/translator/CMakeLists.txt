repartee_library(translator
  SOURCES languages.cc request.cc sentences.cc t5_model.cc translator.cc
  DEPS repartee_checkpoint repartee_cpu_backend repartee_text repartee_toolset)

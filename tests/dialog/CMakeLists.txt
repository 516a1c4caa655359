repartee_library(scripted
  SOURCES scripted_generator.cc
  DEPS repartee_dialog)
target_compile_options(repartee_scripted PRIVATE -O0)

repartee_test(dialog_test
  SOURCES request_test.cc research_test.cc turn_test.cc
  DEPS repartee_scripted)

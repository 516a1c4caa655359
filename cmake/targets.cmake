# repartee_library(NAME SOURCES file... DEPS target...) defines the static library repartee_NAME.
function(repartee_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;DEPS" ${ARGN})
  add_library(repartee_${name} STATIC ${arg_SOURCES})
  target_link_libraries(repartee_${name} PUBLIC ${arg_DEPS})
endfunction()

# repartee_test(NAME SOURCES file... DEPS target... [LABELS label...]) defines one GoogleTest
# program, NAME, and one CTest entry for it. Tests find fixtures under REPARTEE_SOURCE_DIR.
function(repartee_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;DEPS;LABELS" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_DEPS} GTest::gmock GTest::gtest_main)
  target_compile_definitions(${name} PRIVATE REPARTEE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Test bodies are not hot, and they compile in half the time unoptimised.
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS "${arg_LABELS}" TIMEOUT 900)
endfunction()

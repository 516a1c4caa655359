set(REPARTEE_PYTHON ${PROJECT_SOURCE_DIR}/.venv/bin/python
  CACHE FILEPATH "The Python that runs the tests; tools/test sets up the default")

# repartee_pytest(NAME FILE [LABELS label...]) defines one CTest entry that runs pytest on FILE.
# The tests find the built programs in the folder REPARTEE_BIN, and Python's scripts on PATH.
function(repartee_pytest name file)
  cmake_parse_arguments(arg "" "" "LABELS" ${ARGN})
  cmake_path(ABSOLUTE_PATH file)
  cmake_path(GET REPARTEE_PYTHON PARENT_PATH scripts)
  add_test(NAME ${name}
    COMMAND ${REPARTEE_PYTHON} -m pytest -p no:cacheprovider ${file}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    LABELS "${arg_LABELS}"
    TIMEOUT 900
    ENVIRONMENT "REPARTEE_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
    ENVIRONMENT_MODIFICATION "PATH=path_list_prepend:${scripts}")
endfunction()

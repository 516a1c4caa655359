repartee_test(toolset_test
  SOURCES calculator_test.cc index_builder_test.cc retrieval_test.cc
  DEPS repartee_toolset)
repartee_pytest(remote_tools_test test_remote_tools.py)
repartee_pytest(scripts_test test_scripts.py)
repartee_test(translator_test SOURCES translator_test.cc DEPS repartee_translator)
repartee_pytest(translator_commands_test test_translator.py)
repartee_pytest(real_translator_test test_real_translator.py LABELS model)

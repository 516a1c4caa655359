repartee_test(text_test
  SOURCES chat_format_test.cc tokenizer_test.cc utf8_test.cc
  DEPS repartee_chat_format)

# Lets Python compare the tokenizers and formats with the reference libraries.
add_executable(text_driver driver.cc)
target_link_libraries(text_driver PRIVATE repartee_chat_format)

repartee_pytest(text_settings_test test_settings.py)
repartee_pytest(text_real_test test_real_tokenizers.py LABELS model)

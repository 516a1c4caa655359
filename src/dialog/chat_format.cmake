repartee_library(chat_format
  SOURCES chat_format.cc chat_format_spec.cc
  DEPS repartee_text)

include(chat_format.cmake)

repartee_library(dialog
  SOURCES
    config.cc
    conversation.cc
    dialog.cc
    discriminators.cc
    final_check.cc
    options.cc
    ranking.cc
    research.cc
    research_prompts.cc
    roles.cc
    speaker.cc
    wording.cc
  DEPS repartee_chat_format repartee_proto repartee_toolset)

repartee_library(dialog
  SOURCES
    config.cc
  DEPS repartee_base repartee_proto)

repartee_library(base
  SOURCES
    files.cc
  DEPS absl::status absl::statusor absl::strings absl::str_format Threads::Threads)

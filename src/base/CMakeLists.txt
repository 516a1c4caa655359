repartee_library(base
  SOURCES
    draft_file.cc
    files.cc
    quotas.cc
    thread_pool.cc
  DEPS absl::function_ref absl::status absl::statusor absl::strings absl::str_format Threads::Threads)

find_package(CLI11 REQUIRED)
pkg_check_modules(libedit REQUIRED IMPORTED_TARGET libedit)

repartee_messages(reports reports.proto)
target_include_directories(repartee_reports SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})

add_executable(repartee
  batch.cc
  bench.cc
  chat.cc
  command_table.cc
  connection.cc
  console.cc
  eval.cc
  explain.cc
  flags.cc
  index.cc
  line_editor.cc
  loading.cc
  main.cc
  perplexity.cc
  plan.cc
  row_service.cc
  serve.cc
  signal_watcher.cc
  tokenize.cc
  tool.cc
  toolset_loading.cc)
target_link_libraries(repartee PRIVATE
  repartee_bench repartee_checkpoint repartee_evaluation repartee_jobs repartee_parallel_runtime
  repartee_reports repartee_server repartee_toolset repartee_remote_tools repartee_translator
  absl::cleanup CLI11::CLI11 PkgConfig::libedit)
target_compile_definitions(repartee PRIVATE REPARTEE_VERSION="${PROJECT_VERSION}")
# Flags are read once, and optimising their templates would take most of this folder's build time.
set_source_files_properties(command_table.cc flags.cc PROPERTIES COMPILE_OPTIONS -O0)

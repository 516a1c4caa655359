pkg_check_modules(httplib REQUIRED IMPORTED_TARGET GLOBAL cpp-httplib)

repartee_library(remote_tools
  SOURCES grpc_tool.cc remote_tool.cc searxng.cc
  DEPS repartee_tool_grpc repartee_toolset spdlog::spdlog)
target_link_libraries(repartee_remote_tools PRIVATE PkgConfig::httplib)
# They only wait on a socket.
target_compile_options(repartee_remote_tools PRIVATE -O0)

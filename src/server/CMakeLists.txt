repartee_library(server
  SOURCES
    call_pool.cc
    client.cc
    server.cc
    service.cc
  DEPS repartee_dialog repartee_grpc repartee_utf8 spdlog::spdlog)

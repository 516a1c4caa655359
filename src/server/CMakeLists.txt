repartee_messages(health health.proto)

repartee_library(server
  SOURCES
    call_pool.cc
    client.cc
    server.cc
    service.cc
  DEPS repartee_dialog repartee_grpc repartee_health repartee_utf8 spdlog::spdlog)

# Only reflection reads the services' descriptors, by name, so the linker would leave them out.
target_link_options(repartee_server INTERFACE
  LINKER:--undefined=descriptor_table_health_2eproto
  LINKER:--undefined=descriptor_table_repartee_2fv1_2fservice_2eproto)

repartee_library(bench SOURCES bench.cc DEPS repartee_base)

add_executable(repartee_divergence divergence.cc)
target_link_libraries(repartee_divergence PRIVATE
  repartee_chat_format repartee_checkpoint repartee_cpu_backend)

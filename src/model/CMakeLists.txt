repartee_library(model
  SOURCES
    memory_plan.cc
    parameters.cc
    positions.cc
    shard.cc
    transformer.cc
    weights.cc
  DEPS repartee_backend)

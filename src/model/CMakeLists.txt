repartee_library(model
  SOURCES
    adapter.cc
    encoder_decoder.cc
    memory_plan.cc
    parameters.cc
    positions.cc
    shard.cc
    transformer.cc
    weights.cc
  DEPS repartee_backend)

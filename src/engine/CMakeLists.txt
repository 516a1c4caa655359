repartee_library(engine
  SOURCES admission.cc engine.cc scheduler.cc turn.cc
  DEPS repartee_batch repartee_kv)

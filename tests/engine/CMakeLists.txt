repartee_library(fake_executor SOURCES fake_executor.cc DEPS repartee_engine)

repartee_test(engine_test
  SOURCES engine_test.cc parts_test.cc scheduler_test.cc
  DEPS repartee_bench repartee_fake_executor)
repartee_test(runtime_test SOURCES runtime_test.cc
  DEPS repartee_reference_logits repartee_runtime repartee_thread_ranks)

repartee_test(ranks_test
  SOURCES ranks_test.cc
  DEPS repartee_fake_executor repartee_ranks repartee_thread_ranks)

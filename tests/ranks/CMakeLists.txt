repartee_test(ranks_test
  SOURCES ranks_test.cc
  DEPS repartee_fake_executor repartee_ranks repartee_thread_ranks)

repartee_pytest(rank_processes_test test_processes.py)
repartee_pytest(rank_real_model_test test_real_model.py LABELS model)

repartee_test(base_test SOURCES quotas_test.cc thread_pool_test.cc DEPS repartee_base)

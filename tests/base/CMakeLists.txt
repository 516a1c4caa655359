repartee_test(base_test SOURCES cpu_quota_test.cc thread_pool_test.cc DEPS repartee_base)

repartee_test(cpu_test SOURCES extremes_test.cc invariance_test.cc other_sets.cc
  DEPS repartee_operation_suite repartee_cpu_backend)
repartee_pytest(cpu_quality_test test_quality.py LABELS model)

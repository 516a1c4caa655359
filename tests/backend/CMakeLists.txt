# The operation suite is compiled once. A program adds the file that names its back ends.
add_library(repartee_operation_suite OBJECT
  adapter_test.cc attention_test.cc batches.cc dense_test.cc operation_test.cc read_out_test.cc
  reference.cc steps_test.cc table.cc)
target_link_libraries(repartee_operation_suite PUBLIC repartee_backend GTest::gtest)
set_source_files_properties(
  adapter_test.cc attention_test.cc dense_test.cc operation_test.cc read_out_test.cc steps_test.cc
  PROPERTIES COMPILE_OPTIONS -O0)

repartee_test(cpu_operations_test SOURCES cpu_subjects.cc
  DEPS repartee_operation_suite repartee_cpu_backend)
repartee_test(cuda_operations_test SOURCES cuda_subjects.cc
  DEPS repartee_operation_suite repartee_cuda_backend LABELS cuda)

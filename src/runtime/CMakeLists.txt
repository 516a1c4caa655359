repartee_library(runtime
  SOURCES runtime.cc
  DEPS
    repartee_checkpoint
    repartee_cpu_backend
    repartee_cuda_backend
    repartee_engine
    repartee_ranks)

repartee_library(parallel_runtime SOURCES parallel_runtime.cc DEPS repartee_runtime repartee_mpi)

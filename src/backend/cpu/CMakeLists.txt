repartee_library(cpu_backend
  SOURCES adapter.cc attender.cc cpu_backend.cc linear.cc memory.cc sampler.cc
  DEPS repartee_backend repartee_base repartee_cpu_kernels)

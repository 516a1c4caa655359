repartee_library(cuda_backend SOURCES without_cuda.cc DEPS repartee_backend)

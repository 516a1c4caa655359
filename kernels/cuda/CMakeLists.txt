# The emulation in tests/cuda compiles the same sources.
set(sources adapter.cu attention.cu int8_product.cu read_out.cu rowwise.cu store_kv.cu weights.cu)
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(REPARTEE_CUDA_KERNEL_SOURCES ${sources} PARENT_SCOPE)

if(REPARTEE_CUDA)
  repartee_library(cuda_kernels SOURCES ${sources} DEPS CUDA::cudart_static)
  # A spill, or an array that leaves the registers, fails the build.
  target_compile_options(repartee_cuda_kernels PRIVATE
    -lineinfo -Xptxas=--warn-on-spills,--warn-on-local-memory-usage,--warning-as-error)
endif()

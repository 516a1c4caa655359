# The emulation in tests/cuda compiles the same sources, with its own vendor libraries.
set(sources
  attention_plan.cc
  cuda_backend.cc
  dense_product.cc
  device.cc
  graph_cache.cc
  handles.cc
  low_rank.cc
  matrix_loader.cc
  nccl_communicator.cc
  step_queue.cc)
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(REPARTEE_CUDA_BACKEND_SOURCES ${sources} PARENT_SCOPE)

if(REPARTEE_CUDA)
  repartee_library(cuda_backend
    SOURCES ${sources} vendor_libraries.cc
    DEPS repartee_backend repartee_cuda_kernels ${CMAKE_DL_LIBS})
  # Lets dlopen find cuBLASLt where the toolkit is not on the loader's path.
  target_link_options(repartee_cuda_backend INTERFACE LINKER:-rpath,${CUDAToolkit_LIBRARY_DIR})
else()
  repartee_library(cuda_backend SOURCES without_cuda.cc DEPS repartee_backend)
endif()

# docs/cuda-emulation.md describes these tests.
find_package(Boost CONFIG REQUIRED COMPONENTS context)

# Puts the stand-in headers ahead of the real ones.
function(use_stand_ins target)
  target_include_directories(${target} BEFORE PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/stand_ins)
endfunction()

repartee_library(cuda_emulation
  SOURCES
    emulation/cublas_lt.cc emulation/device.cc emulation/fibre.cc emulation/machine.cc
    emulation/memory.cc emulation/nccl.cc emulation/streams.cc emulation/threads.cc
    emulation/warp_instructions.cc
  DEPS Boost::context Threads::Threads)
use_stand_ins(repartee_cuda_emulation)

set(sanitizers -fsanitize=address,alignment,bounds,signed-integer-overflow)
function(emulate target)
  use_stand_ins(${target})
  target_compile_options(${target} PRIVATE ${sanitizers} -fno-sanitize-recover=all -O1 -g1
    -fno-strict-aliasing -Wno-unknown-pragmas)
  target_link_options(${target} PUBLIC ${sanitizers})
endfunction()

set_source_files_properties(${REPARTEE_CUDA_KERNEL_SOURCES} PROPERTIES LANGUAGE CXX)
repartee_library(emulated_backend
  SOURCES
    ${REPARTEE_CUDA_KERNEL_SOURCES} ${REPARTEE_CUDA_BACKEND_SOURCES} emulation/vendor_libraries.cc
  DEPS repartee_backend repartee_cuda_emulation)
emulate(repartee_emulated_backend)

repartee_test(emulated_cuda_test SOURCES emulated_subjects.cc
  DEPS repartee_operation_suite repartee_emulated_backend LABELS cuda)

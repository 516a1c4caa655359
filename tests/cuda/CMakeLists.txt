# docs/cuda-emulation.md describes these tests.
set(Boost_USE_STATIC_LIBS ON)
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

add_library(repartee_cuda_model_suite OBJECT model_test.cc turn.cc)
target_link_libraries(repartee_cuda_model_suite
  PUBLIC repartee_reference_logits repartee_runtime GTest::gmock)
target_compile_definitions(repartee_cuda_model_suite
  PRIVATE REPARTEE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(repartee_cuda_model_suite PRIVATE -O0)

# On a GPU.
repartee_test(cuda_model_test SOURCES ../backend/cuda_subjects.cc
  DEPS repartee_cuda_model_suite LABELS cuda)
if(REPARTEE_CUDA)
  repartee_library(emulated_primitives SOURCES primitives_emulated.cc DEPS repartee_cuda_emulation)
  use_stand_ins(repartee_emulated_primitives)
  repartee_test(cuda_primitives_test SOURCES primitives_on_gpu.cu primitives_test.cc
    DEPS repartee_cuda_backend repartee_emulated_primitives LABELS cuda)
endif()

# Emulated. AddressSanitizer cannot share a program with ThreadSanitizer.
if(REPARTEE_SANITIZE MATCHES thread)
  return()
endif()

# Objects, unlike an archive's members, always win over the back end that the runtime links.
function(emulated_objects name)
  set(sanitizers -fsanitize=address,alignment,bounds,signed-integer-overflow)
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX)
  add_library(${name} OBJECT ${ARGN})
  use_stand_ins(${name})
  target_compile_options(${name} PRIVATE
    ${sanitizers} -fno-sanitize-recover=all -O1 -g1 -fno-strict-aliasing -Wno-unknown-pragmas)
  target_link_options(${name} PUBLIC ${sanitizers})
  target_link_libraries(${name} PUBLIC repartee_backend repartee_cuda_emulation GTest::gmock)
endfunction()

emulated_objects(emulated_kernels ${REPARTEE_CUDA_KERNEL_SOURCES})
emulated_objects(emulated_backend
  ${REPARTEE_CUDA_BACKEND_SOURCES} emulated_subjects.cc emulation/vendor_libraries.cc)
emulated_objects(emulation_checks emulation_test.cc)
target_compile_options(emulation_checks PRIVATE -O0)
repartee_test(emulated_cuda_test SOURCES machines_test.cc
  DEPS
    emulated_backend emulated_kernels emulation_checks repartee_cuda_model_suite
    repartee_operation_suite repartee_thread_ranks
  LABELS cuda)

# Breaks one real kernel, and expects the test `filter` to print `symptom`. All the mutants share a
# program, so each test must reach only its own.
function(mutant name kernel find replace filter symptom)
  set(original ${PROJECT_SOURCE_DIR}/kernels/cuda/${kernel}.cu)
  set(mutated ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
  add_custom_command(OUTPUT ${mutated} DEPENDS ${original} mutate.cmake VERBATIM
    COMMAND ${CMAKE_COMMAND} -DFROM=${original} -DTO=${mutated} -DFIND=${find} -DREPLACE=${replace}
      -P ${CMAKE_CURRENT_SOURCE_DIR}/mutate.cmake)
  set(mutated_sources ${mutated_sources} ${mutated} PARENT_SCOPE)
  set(mutated_kernels ${mutated_kernels} ${kernel} PARENT_SCOPE)
  add_test(NAME emulation_catches_${name} COMMAND emulated_mutants --gtest_filter=${filter})
  set_tests_properties(emulation_catches_${name}
    PROPERTIES LABELS cuda PASS_REGULAR_EXPRESSION ${symptom})
endfunction()

mutant(removed_barrier attention "__syncthreads\\(\\)" ""
  Attend.PrefillsWhole/EmulatedBf16 "values are wrong")
mutant(removed_wait int8_product "WaitForCopies<[^>]*>\\(\\)" ""
  Dense.LinearTakesAnyNumberOfRows/EmulatedInt8 "values are wrong")
mutant(index_out_of_range weights "index < table.outputs" "index <= table.outputs"
  Dense.EmbedGivesZerosOutsideItsShard/EmulatedBf16 "heap-buffer-overflow.*EmbedKernel")

emulated_objects(mutated_kernels ${mutated_sources})
list(JOIN mutated_kernels | replaced)
add_executable(emulated_mutants
  "$<FILTER:$<TARGET_OBJECTS:emulated_kernels>,EXCLUDE,/(${replaced})\\.cu>")
target_link_libraries(emulated_mutants
  PRIVATE emulated_backend mutated_kernels repartee_operation_suite GTest::gtest_main)

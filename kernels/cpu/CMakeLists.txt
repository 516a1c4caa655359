pkg_check_modules(highway REQUIRED IMPORTED_TARGET libhwy)

set(instruction_sets isa/portable.cc)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  list(APPEND instruction_sets isa/avx2.cc isa/avx512_vnni.cc)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  list(APPEND instruction_sets isa/neon.cc)
endif()

repartee_library(cpu_kernels
  SOURCES kernels.cc top_k.cc ${instruction_sets}
  DEPS PkgConfig::highway)
# Left to fuse multiplies and adds, the compiler might round differently in tiles of different size.
target_compile_options(repartee_cpu_kernels PRIVATE -O3 -ffp-contract=off -fno-math-errno)

# The programs that `check` runs on a GPU. Without CUDA they build, and say that it is missing.
foreach(program check_ranks time_kernels time_turns)
  add_executable(gpu_${program} ${program}.cc)
  target_link_libraries(gpu_${program} PRIVATE repartee_bench repartee_runtime)
endforeach()

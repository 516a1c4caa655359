cmake_minimum_required(VERSION 3.25)
project(repartee VERSION 0.1.0 LANGUAGES C CXX)

option(REPARTEE_TESTS "Build the tests" ON)
set(REPARTEE_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined or thread")

include(cmake/toolchain.cmake)
include(cmake/cuda.cmake)
include(cmake/targets.cmake)
include(cmake/python.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(absl REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
find_package(ZLIB REQUIRED)

# A module links only to those above it.
foreach(module
    src/base
    src/batch
    kernels/cpu
    kernels/cuda
    src/backend
    src/backend/cpu
    src/backend/cuda
    src/model
    src/checkpoint
    src/kv
    src/engine
    src/ranks
    src/runtime
    src/text
    src/rows
    src/toolset
    src/toolset/translator
    src/jobs
    src/evaluation
    proto
    src/dialog
    src/server
    src/remote_tools
    tools/bench
    tools/repartee)
  add_subdirectory(${module})
endforeach()

if(REPARTEE_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  foreach(suite base backend cpu model engine ranks text toolset dialog server jobs train cuda)
    add_subdirectory(tests/${suite})
  endforeach()
  add_subdirectory(tools/gpu)
endif()

# repartee_proto holds the messages, repartee_grpc the service's stubs, and repartee_tool_grpc those
# of an operator's tool. Include their headers as "repartee/v1/NAME.pb.h".
#
# libsentencepiece exports a private copy of an older protobuf, and a program in which the two
# copies can bind to each other crashes. So protobuf, and the parts of gRPC that use it, are linked
# statically, and a program that links these targets exports no symbols.
find_program(PROTOC protoc REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)
find_library(PROTOBUF_ARCHIVE libprotobuf.a REQUIRED)
find_library(GRPCXX_ARCHIVE libgrpc++.a REQUIRED)
find_library(GRPCXX_REFLECTION_ARCHIVE libgrpc++_reflection.a REQUIRED)
pkg_check_modules(GRPCXX REQUIRED grpc++)
set(grpc_core_libraries ${GRPCXX_LIBRARIES})
list(REMOVE_ITEM grpc_core_libraries grpc++ protobuf)
list(REMOVE_DUPLICATES grpc_core_libraries)

set(source ${CMAKE_CURRENT_SOURCE_DIR}/repartee/v1)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/repartee/v1)
foreach(name dialog config service tool)
  set(outputs ${generated}/${name}.pb.cc ${generated}/${name}.pb.h)
  set(generators --cpp_out=.)
  if(name MATCHES "service|tool")
    list(APPEND outputs ${generated}/${name}.grpc.pb.cc ${generated}/${name}.grpc.pb.h)
    list(APPEND generators --grpc_out=. --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN})
  endif()
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND ${PROTOC} -I${CMAKE_CURRENT_SOURCE_DIR} ${generators} ${source}/${name}.proto
    DEPENDS ${source}/${name}.proto ${source}/dialog.proto
    VERBATIM)
endforeach()

repartee_library(proto
  SOURCES ${generated}/dialog.pb.cc ${generated}/config.pb.cc
  DEPS ${PROTOBUF_ARCHIVE} ZLIB::ZLIB Threads::Threads)
target_include_directories(repartee_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_options(repartee_proto
  INTERFACE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/no_exports.map")

repartee_library(grpc
  SOURCES ${generated}/service.pb.cc ${generated}/service.grpc.pb.cc
  DEPS ${GRPCXX_REFLECTION_ARCHIVE} ${GRPCXX_ARCHIVE} repartee_proto ${grpc_core_libraries})

repartee_library(tool_grpc
  SOURCES ${generated}/tool.pb.cc ${generated}/tool.grpc.pb.cc
  DEPS repartee_grpc)

# A turn handles a few messages, so generated code is not worth the time it takes to optimise.
target_compile_options(repartee_proto PRIVATE -O0)
target_compile_options(repartee_grpc PRIVATE -O0)
target_compile_options(repartee_tool_grpc PRIVATE -O0)

# repartee_messages(NAME FILE) defines repartee_NAME from a proto file in the calling folder, which
# may import those in this one.
function(repartee_messages name file)
  cmake_path(GET file STEM stem)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${stem}.pb)
  add_custom_command(
    OUTPUT ${generated}.cc ${generated}.h
    COMMAND ${PROTOC} -I${CMAKE_CURRENT_SOURCE_DIR} -I${CMAKE_CURRENT_FUNCTION_LIST_DIR}
      --cpp_out=. ${CMAKE_CURRENT_SOURCE_DIR}/${file}
    DEPENDS ${file} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/repartee/v1/dialog.proto
    VERBATIM)
  repartee_library(${name} SOURCES ${generated}.cc DEPS repartee_proto)
  target_compile_options(repartee_${name} PRIVATE -O0)
endfunction()

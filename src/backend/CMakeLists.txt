repartee_library(backend SOURCES communicator.cc DEPS repartee_batch)

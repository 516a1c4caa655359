repartee_library(ranks SOURCES shared_steps.cc watchdog.cc DEPS repartee_backend repartee_engine)

find_package(MPI REQUIRED COMPONENTS C)
repartee_library(mpi SOURCES mpi_group.cc process.cc DEPS repartee_ranks absl::cleanup)
target_link_libraries(repartee_mpi PRIVATE MPI::MPI_C)
target_compile_definitions(repartee_mpi PRIVATE OMPI_SKIP_MPICXX)

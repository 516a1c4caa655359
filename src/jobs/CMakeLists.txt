repartee_library(jobs
  SOURCES
    call_queue.cc
    digest.cc
    job.cc
    ledger.cc
    provenance.cc
    result_file.cc
  DEPS repartee_rows repartee_toolset)

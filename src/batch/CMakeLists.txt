repartee_library(batch SOURCES batch.cc DEPS repartee_base)

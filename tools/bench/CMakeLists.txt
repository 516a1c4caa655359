repartee_library(bench SOURCES bench.cc DEPS repartee_base)

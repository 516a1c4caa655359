repartee_library(kv SOURCES page_pool.cc DEPS repartee_base absl::hash)

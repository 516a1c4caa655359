// What this process may use of its host, within a container's limits.
#pragma once

#include <cstdint>
#include <filesystem>

namespace repartee {

// How many threads it can keep running: the cores in its affinity mask, or its control group's CPU
// quota, rounded down, if that is less. At least 1.
int AvailableThreads();
// The host's memory in bytes, or its control group's limit if that is less.
int64_t MemoryLimit();

// The same for a host of a given size, with `proc` and `sys` found under `root`.
int AvailableThreads(int cores, const std::filesystem::path& root);
int64_t MemoryLimit(int64_t bytes, const std::filesystem::path& root);

}  // namespace repartee

#pragma once

#include <filesystem>

namespace repartee {

// How many threads this process can keep running: the cores in its affinity mask, or its control
// group's CPU quota, rounded down, if that is less. At least 1.
int AvailableThreads();

// The same for a mask of `cores` cores, with `proc` and `sys` found under `root`.
int AvailableThreads(int cores, const std::filesystem::path& root);

}  // namespace repartee

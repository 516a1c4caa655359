// A runtime over several processes (the target repartee_parallel_runtime, which links MPI). A
// program needs two calls:
//
//   int main(int argc, char** argv) {
//     if (const std::optional<int> exit_code = RunIfFollower()) return *exit_code;
//     ...
//     auto runtime = StartParallelRuntime(options, {.ranks = 4});
//
// Only rank 0 gets past the first line, so only it reads flags, files and standard input.
#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "src/runtime/runtime.h"

namespace repartee {

struct ParallelOptions {
  // Without `mpirun`, the others are copies of this program on this host. Under it, 1 stands for as
  // many as it started, and any other number must be that.
  int ranks = 1;
  // How long a rank may be silent, or a step make no progress, before all of them fail.
  std::chrono::duration<double> watchdog{30};
};

// In a process that MPI started as any rank but 0: follows rank 0 to its end, and returns the exit
// code. In any other process it does nothing.
std::optional<int> RunIfFollower();

// StartRuntime over `parallel.ranks` processes. With one rank it is StartRuntime, and MPI is never
// initialised; with more, it can be called once in a process. `options.threads` is shared out among
// the ranks of each host. An error on any rank is returned here, and ends the others.
//
// If a rank later dies or stalls, the engine fails (see Engine::WaitForFailure), and the program
// should exit with a code that is not 0. It has two seconds, after which the watchdog prints the
// cause and exits for it, since a stuck step cannot be unwound.
absl::StatusOr<std::unique_ptr<Runtime>> StartParallelRuntime(const RuntimeOptions& options,
                                                              const ParallelOptions& parallel);

}  // namespace repartee

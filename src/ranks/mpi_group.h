// Ranks as Open MPI processes.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "src/ranks/rank_group.h"

namespace repartee {

// How this process was started, read from its environment without initialising MPI.
struct MpiLaunch {
  int ranks = 1;          // That `mpirun` started.
  bool follower = false;  // `mpirun` or rank 0 started it as another rank.
};
MpiLaunch FindMpiLaunch();

// Initialises MPI, which a process can do once, and joins the ranks that it was started among.
// With `spawn` above 0, it is instead rank 0 of that many new copies of this program, which get no
// arguments and no standard input. It keeps its own terminal, signals and exit code.
//
// Sums are taken in order of rank, so a value does not depend on what else is summed with it. A
// rank that has to wait long sleeps.
absl::StatusOr<std::unique_ptr<RankGroup>> JoinMpiGroup(int spawn);

}  // namespace repartee

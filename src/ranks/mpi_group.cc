#include "src/ranks/mpi_group.h"

#include <fcntl.h>
#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <iostream>
#include <list>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "src/base/clock.h"
#include "src/base/status.h"
#include "src/ranks/process.h"

namespace repartee {
namespace {

// A wait spins at first, then naps for a fixed share of the time waited so far. MPI's own blocking
// calls spin for ever, and cannot be interrupted.
constexpr std::chrono::microseconds kSpin{300};
constexpr int kWaitPerNap = 16;
constexpr std::chrono::milliseconds kLongestNap{10};

// Every transport sends this much without waiting for the receiver.
constexpr int kLongestNote = 2000;

absl::Status Check(int result) {
  if (result == MPI_SUCCESS) return absl::OkStatus();
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(result, text, &length);
  return absl::UnavailableError(absl::StrCat("MPI failed: ", text));
}

int NumberInEnvironment(const char* name, int fallback) {
  const char* text = std::getenv(name);
  int number = 0;
  return text != nullptr && absl::SimpleAtoi(text, &number) ? number : fallback;
}

// For ranks that this process starts on its own host.
void ConfigureSpawning() {
  for (const auto& [name, value] : std::initializer_list<std::pair<const char*, const char*>>{
           {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
           {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
           {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
           {"OMPI_MCA_hwloc_base_binding_policy", "none"},
           {"OMPI_MCA_mpi_yield_when_idle", "0"},
           {"OMPI_MCA_orte_execute_quiet", "1"},
           // Shared memory does not reach from a process to those that it spawns.
           {"OMPI_MCA_pml", "ob1"},
           {"OMPI_MCA_btl", "self,tcp"},
           {"OMPI_MCA_btl_tcp_if_include", "lo"},
           {"OMPI_MCA_oob_tcp_if_include", "lo"},
           // Open MPI otherwise looks for ssh, and fails where there is none.
           {"OMPI_MCA_plm", "isolated"}}) {
    setenv(name, value, /*overwrite=*/1);
  }
}

// Outside `mpirun` this starts a daemon, which would take input meant for this process and pass it
// to the first one spawned. (The key that turns that off, ompi_stdin_target, crashes Open MPI 4.1.)
absl::Status Initialise() {
  const int input = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
  const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
  dup2(nothing, STDIN_FILENO);
  int threading = 0;
  const int result = MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threading);
  dup2(input, STDIN_FILENO);
  close(input);
  close(nothing);
  RETURN_IF_ERROR(Check(result));
  if (threading == MPI_THREAD_MULTIPLE) return absl::OkStatus();
  return absl::FailedPreconditionError("this MPI library lacks MPI_THREAD_MULTIPLE");
}

absl::StatusOr<MPI_Comm> Spawn(int count) {
  std::error_code error;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) return absl::InternalError("cannot find this program: " + error.message());
  MPI_Comm children = MPI_COMM_NULL;
  RETURN_IF_ERROR(Check(MPI_Comm_spawn(program.c_str(), MPI_ARGV_NULL, count, MPI_INFO_NULL, 0,
                                       MPI_COMM_SELF, &children, MPI_ERRCODES_IGNORE)));
  return children;
}

class MpiGroup final : public RankGroup {
 public:
  absl::Status Join(int spawn) {
    const std::set<std::string> own_sockets = Process(getpid()).Sockets();
    RETURN_IF_ERROR(Initialise());
    for (MPI_Comm inherited : {MPI_COMM_WORLD, MPI_COMM_SELF}) {
      MPI_Comm_set_errhandler(inherited, MPI_ERRORS_RETURN);
    }
    MPI_Comm_get_parent(&bridge_);
    const bool spawned = bridge_ != MPI_COMM_NULL;
    if (spawn > 0) {
      ASSIGN_OR_RETURN(bridge_, Spawn(spawn));
    }
    if (bridge_ != MPI_COMM_NULL) {
      RETURN_IF_ERROR(Check(MPI_Intercomm_merge(bridge_, /*high=*/spawned, &all_)));
      MPI_Comm_set_errhandler(all_, MPI_ERRORS_RETURN);
    }
    MPI_Comm_rank(all_, &rank_);
    MPI_Comm_size(all_, &size_);
    MPI_Comm host = MPI_COMM_NULL;
    RETURN_IF_ERROR(
        Check(MPI_Comm_split_type(all_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &host)));
    MPI_Comm_rank(host, &local_rank_);
    MPI_Comm_size(host, &local_size_);
    MPI_Comm_free(&host);

    ASSIGN_OR_RETURN(const Greetings greetings, Greet());
    if (bridge_ == MPI_COMM_NULL) return absl::OkStatus();
    for (const auto& [peer, greeting] : greetings) relatives_.try_emplace(peer, greeting.pid);
    // Open MPI listens on every address, with no password, even when it is told to use only one.
    absl::Status confined = Process(getpid()).ConfineToLoopback(own_sockets);
    if (rank_ == 0) {
      const Process daemon(greetings.at(1).parent_pid);
      confined.Update(daemon.ConfineToLoopback(own_sockets));
    }
    if (!confined.ok()) {
      std::cerr << "repartee: other hosts may reach Open MPI's ports: " << confined.message()
                << '\n';
    }
    return absl::OkStatus();
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  int local_rank() const override { return local_rank_; }
  int local_size() const override { return local_size_; }

  // MPI's own sum picks its order of additions by a value's place and the buffer's size.
  absl::Status AllReduce(std::span<float> values) override {
    const int count = static_cast<int>(values.size());
    parts_.resize(values.size() * size_);
    RETURN_IF_ERROR(Collective([&](MPI_Request* request) {
      return MPI_Iallgather(values.data(), count, MPI_FLOAT, parts_.data(), count, MPI_FLOAT, all_,
                            request);
    }));
    std::copy_n(parts_.begin(), count, values.begin());
    for (size_t rank = 1; rank < static_cast<size_t>(size_); ++rank) {
      std::transform(values.begin(), values.end(), parts_.data() + rank * count, values.begin(),
                     std::plus());
    }
    return absl::OkStatus();
  }

  absl::Status Broadcast(std::span<std::byte> bytes) override {
    return Collective([&](MPI_Request* request) {
      return MPI_Ibcast(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, 0, all_, request);
    });
  }

  absl::Status Leave() override {
    RETURN_IF_ERROR(Collective([&](MPI_Request* request) { return MPI_Ibarrier(all_, request); }));
    Interrupt();
    if (bridge_ != MPI_COMM_NULL) {
      // MPI_Finalize would do this too, but races with the other side's closing its sockets.
      MPI_Comm_free(&all_);
      MPI_Comm_disconnect(&bridge_);
    }
    return Check(MPI_Finalize());
  }

  // A note's tag is its status code.
  void Send(int rank, const absl::Status& status) override {
    const std::lock_guard lock(notes_mutex_);
    if (interrupted_) return;
    std::string_view text;
    if (!status.ok()) text = sent_.emplace_back(status.message().substr(0, kLongestNote));
    MPI_Request request = MPI_REQUEST_NULL;
    if (MPI_Isend(text.data(), static_cast<int>(text.size()), MPI_CHAR, rank,
                  static_cast<int>(status.code()), all_, &request) == MPI_SUCCESS) {
      MPI_Request_free(&request);
    }
  }

  std::optional<Note> Receive() override {
    const std::lock_guard lock(notes_mutex_);
    if (interrupted_) return std::nullopt;
    int found = 0;
    MPI_Status envelope;
    // A probe that finds nothing reads the network, so a second may find what it read.
    for (int attempt = 0; attempt < 2 && found == 0; ++attempt) {
      MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, all_, &found, &envelope);
    }
    if (found == 0) return FindDeadRelative();
    char text[kLongestNote + 1] = {};
    MPI_Recv(text, kLongestNote, MPI_CHAR, envelope.MPI_SOURCE, envelope.MPI_TAG, all_,
             MPI_STATUS_IGNORE);
    return Note{envelope.MPI_SOURCE, {static_cast<absl::StatusCode>(envelope.MPI_TAG), text}};
  }

  int64_t collectives() const override { return collectives_; }

  // No MPI call follows, so none touches the buffer of a collective that is left unfinished.
  void Interrupt() override {
    const std::lock_guard lock(notes_mutex_);
    interrupted_ = true;
  }

  // Open MPI kills every process that it started when one of them fails, but it did not start a
  // rank 0 that spawned the others.
  void Kill(int rank) override {
    if (relatives_.contains(rank)) relatives_.at(rank).Kill();
  }

 private:
  struct Greeting {
    int pid;
    int parent_pid;
  };
  using Greetings = std::map<int, Greeting>;  // By rank.

  // Also opens the connections that notes take, so that a rank's last note leaves at once.
  absl::StatusOr<Greetings> Greet() {
    const Greeting own{getpid(), getppid()};
    Greetings heard;
    for (int peer = 0; peer < size_; ++peer) {
      if ((peer == 0) == (rank_ == 0)) continue;
      RETURN_IF_ERROR(Check(MPI_Sendrecv(&own, sizeof own, MPI_BYTE, peer, 0, &heard[peer],
                                         sizeof own, MPI_BYTE, peer, 0, all_, MPI_STATUS_IGNORE)));
    }
    return heard;
  }

  // `mpirun` acts on a death at once, but nothing tells a rank 0 that spawned the others.
  std::optional<Note> FindDeadRelative() const {
    for (const auto& [rank, process] : relatives_) {
      if (process.HasExited()) return Note{rank, absl::UnavailableError("its process has ended")};
    }
    return std::nullopt;
  }

  absl::Status Collective(const std::function<int(MPI_Request*)>& start) {
    const Clock::time_point began = Clock::now();
    MPI_Request request = MPI_REQUEST_NULL;
    if (!interrupted_) RETURN_IF_ERROR(Check(start(&request)));
    while (!interrupted_) {
      int done = 0;
      RETURN_IF_ERROR(Check(MPI_Test(&request, &done, MPI_STATUS_IGNORE)));
      if (done != 0) {
        ++collectives_;
        return absl::OkStatus();
      }
      if (const Clock::duration waited = Clock::now() - began; waited > kSpin) {
        std::this_thread::sleep_for(std::min<Clock::duration>(waited / kWaitPerNap, kLongestNap));
      }
    }
    return absl::UnavailableError("the ranks have stopped");
  }

  MPI_Comm all_ = MPI_COMM_WORLD;
  MPI_Comm bridge_ = MPI_COMM_NULL;  // Between rank 0 and those that it spawned.
  int rank_ = 0;
  int size_ = 1;
  int local_rank_ = 0;
  int local_size_ = 1;
  std::map<int, Process> relatives_;  // By rank: those that this one spawned, or that spawned it.
  std::vector<float> parts_;          // [rank, value]
  std::atomic<int64_t> collectives_ = 0;
  std::atomic<bool> interrupted_ = false;
  std::mutex notes_mutex_;
  std::list<std::string> sent_;  // MPI may still be reading these.
};

}  // namespace

MpiLaunch FindMpiLaunch() {
  return {.ranks = NumberInEnvironment("OMPI_COMM_WORLD_SIZE", 1),
          .follower = std::getenv("OMPI_PARENT_PORT") != nullptr ||
                      NumberInEnvironment("OMPI_COMM_WORLD_RANK", 0) > 0};
}

absl::StatusOr<std::unique_ptr<RankGroup>> JoinMpiGroup(int spawn) {
  int initialised = 0;
  MPI_Initialized(&initialised);
  if (initialised != 0) {
    return absl::FailedPreconditionError("a process can join a group of ranks only once");
  }
  if (spawn > 0) ConfigureSpawning();
  std::signal(SIGPIPE, SIG_IGN);  // Open MPI writes to the socket of a rank that has died.
  auto group = std::make_unique<MpiGroup>();
  RETURN_IF_ERROR(group->Join(spawn));
  return group;
}

}  // namespace repartee

// Runs a turn on two NCCL ranks, then scores its candidates on one, and compares. The ranks are two
// processes joined by a socket, so the host needs no MPI, and one GPU is enough.
// Usage: gpu_check_ranks MODEL
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "src/base/status.h"
#include "src/runtime/runtime.h"

namespace repartee {
namespace {

// Of a log-probability. The two runs round to bf16 in different places.
constexpr float kTolerance = 0.15F;

class SocketPair final : public Communicator {
 public:
  SocketPair(int rank, int socket) : rank_(rank), socket_(socket) {}

  int rank() const override { return rank_; }
  int size() const override { return 2; }
  int local_rank() const override { return rank_; }

  absl::Status AllReduce(std::span<float> values) override {
    std::vector<float> theirs(values.begin(), values.end());
    RETURN_IF_ERROR(SendFrom(1, std::as_writable_bytes(std::span(theirs))));
    std::transform(values.begin(), values.end(), theirs.begin(), values.begin(), std::plus());
    return Broadcast(std::as_writable_bytes(values));
  }
  absl::Status Broadcast(std::span<std::byte> bytes) override { return SendFrom(0, bytes); }

 private:
  absl::Status SendFrom(int sender, std::span<std::byte> bytes) const {
    if (bytes.empty()) return absl::OkStatus();
    const ssize_t moved = rank_ == sender ? send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL)
                                          : recv(socket_, bytes.data(), bytes.size(), MSG_WAITALL);
    return moved == std::ssize(bytes) ? absl::OkStatus()
                                      : absl::UnavailableError("the other rank has gone");
  }

  int rank_;
  int socket_;
};

absl::StatusOr<Response> Generate(const RuntimeOptions& options, const Request& request) {
  ASSIGN_OR_RETURN(const auto runtime, StartRuntime(options));
  return runtime->engine().Generate(request, {});
}

absl::Status Compare(RuntimeOptions options) {
  Request request = {.prompt = Tokens(300),
                     .sampling = {.count = 16, .max_tokens = 8},
                     .probes = {{{1}, {2, 3}}, {{4}, {2, 3}}}};
  std::iota(request.prompt.begin(), request.prompt.end(), 0);
  ASSIGN_OR_RETURN(const Response two, Generate(options, request));
  request.sampling.count = 0;
  for (const BranchResult& branch : two.branches) request.given.push_back(branch.tokens);
  options.ranks = &SoleRank();
  ASSIGN_OR_RETURN(const Response one, Generate(options, request));

  float worst = 0;
  int compared = 0;
  const auto compare = [&](const std::vector<float>& a, const std::vector<float>& b) {
    for (size_t i = 0; i < a.size(); ++i, ++compared)
      worst = std::max(worst, std::abs(a[i] - b[i]));
  };
  for (size_t i = 0; i < two.branches.size(); ++i) {
    const BranchResult& a = two.branches[i];
    const BranchResult& b = one.branches[i];
    RETURN_IF_ERROR(a.status);
    RETURN_IF_ERROR(b.status);
    compare(a.log_probabilities, b.log_probabilities);
    for (size_t probe = 0; probe < request.probes.size(); ++probe) {
      compare(a.label_log_probabilities[probe], b.label_log_probabilities[probe]);
    }
  }
  const std::string summary =
      absl::StrCat(compared, " log-probabilities differ by at most ", worst);
  if (compared == 0 || worst > kTolerance) return absl::InternalError(summary);
  std::cout << summary << '\n';
  return absl::OkStatus();
}

absl::Status Run(const std::string& model) {
  int sockets[2];
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) != 0)
    return absl::ErrnoToStatus(errno, "socket");
  const pid_t child = fork();
  if (child < 0) return absl::ErrnoToStatus(errno, "fork");
  const int rank = child == 0 ? 1 : 0;
  close(sockets[1 - rank]);
  // NCCL refuses two ranks on one GPU unless it takes them for two hosts, here joined by loopback.
  setenv("NCCL_HOSTID", absl::StrCat("rank", rank).c_str(), 1);
  setenv("NCCL_SOCKET_IFNAME", "lo", 1);
  setenv("NCCL_IB_DISABLE", "1", 1);
  SocketPair ranks(rank, sockets[rank]);
  const RuntimeOptions options = {
      .model = model, .device = Device::kCuda, .cache_tokens = 4096, .ranks = &ranks};
  if (rank == 1) return FollowRuntime(options);
  RETURN_IF_ERROR(Compare(options));
  int ending = 0;
  waitpid(child, &ending, 0);
  return ending == 0 ? absl::OkStatus() : absl::InternalError("rank 1 failed");
}

}  // namespace
}  // namespace repartee

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2 ? repartee::Run(argv[1]) : absl::InvalidArgumentError("expected MODEL");
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}

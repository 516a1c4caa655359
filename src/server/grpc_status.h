// gRPC and abseil number their status codes alike.
#pragma once

#include <grpcpp/support/status.h>

#include <string>

#include "absl/status/status.h"
#include "src/text/utf8.h"

namespace repartee {

inline grpc::Status ToGrpc(const absl::Status& status) {
  // The message travels in a header, escaped to three times its size at worst. Clients turn headers
  // over 8 KB into an error of their own.
  constexpr size_t kMaxMessageBytes = 2000;
  const std::string message = RepairUtf8(std::string(status.message()));
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(TruncateUtf8(message, kMaxMessageBytes))};
}

inline absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace repartee

#pragma once

#include <atomic>

#include "repartee/v1/service.grpc.pb.h"
#include "src/dialog/dialog.h"
#include "src/server/call_pool.h"

namespace repartee {

// Handlers take raw bytes because gRPC itself answers a request that does not parse, such as one
// with invalid UTF-8, with a bare UNIMPLEMENTED.
using RawService = v1::Repartee::WithRawCallbackMethod_Respond<
    v1::Repartee::WithRawCallbackMethod_RespondStream<v1::Repartee::WithRawCallbackMethod_Score<
        v1::Repartee::WithCallbackMethod_GetModelInfo<v1::Repartee::Service>>>>;

// The gRPC handlers. Each parses its request and runs one call of the dialog layer on the pool.
class Service final : public RawService {
 public:
  // `pool` must outlive every call.
  explicit Service(CallPool& pool) : pool_(pool) {}

  // Until this is called, once, every call is UNAVAILABLE.
  void Open(const Dialog& dialog, v1::ModelInfo info);

  grpc::ServerUnaryReactor* Respond(grpc::CallbackServerContext* context,
                                    const grpc::ByteBuffer* request,
                                    grpc::ByteBuffer* reply) override;
  grpc::ServerWriteReactor<grpc::ByteBuffer>* RespondStream(
      grpc::CallbackServerContext* context, const grpc::ByteBuffer* request) override;
  grpc::ServerUnaryReactor* Score(grpc::CallbackServerContext* context,
                                  const grpc::ByteBuffer* request,
                                  grpc::ByteBuffer* reply) override;
  grpc::ServerUnaryReactor* GetModelInfo(grpc::CallbackServerContext* context,
                                         const v1::ModelInfoRequest* request,
                                         v1::ModelInfo* info) override;

 private:
  CallPool& pool_;
  v1::ModelInfo info_;  // Written before `dialog_` is set, and never after.
  std::atomic<const Dialog*> dialog_ = nullptr;
};

}  // namespace repartee

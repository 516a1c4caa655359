// How calls end: the queue, cancellation, deadlines and draining.
#include <grpcpp/create_channel.h>

#include <random>
#include <vector>

#include "src/runtime/runtime.h"
#include "tests/server/server_fixture.h"

namespace repartee {
namespace {

std::chrono::system_clock::time_point In(std::chrono::microseconds time) {
  return std::chrono::system_clock::now() + time;
}

TEST_F(ServerTest, IsNotServingUntilItHasAModel) {
  Listen();
  EXPECT_FALSE(IsServing());
  EXPECT_TRUE(FailsWith(Respond(), StatusCode::kUnavailable, "loading"));
  EXPECT_TRUE(FailsWith(Client(channel).Respond(Saying("Hi")), StatusCode::kUnavailable));
  EXPECT_TRUE(FailsWith(Client(channel).GetModelInfo(), StatusCode::kUnavailable));

  dialog = scripted.Create().value();
  server->Open(*dialog, dialog->Describe());
  EXPECT_TRUE(IsServing());
  EXPECT_EQ(Client(channel).GetModelInfo().value().chat_format(), "chatml");
}

TEST_F(ServerTest, AFullQueueRefusesCallsAndStillAnswersProbes) {
  options.max_running_calls = options.max_queued_calls = 1;
  HoldRequests();
  Serve();
  auto running = StartCall();
  auto queued = StartCall();
  EXPECT_TRUE(FailsWith(Respond(), StatusCode::kResourceExhausted, "queue is full"));
  EXPECT_TRUE(IsServing());
  EXPECT_OK(Client(channel).GetModelInfo());

  std::this_thread::sleep_for(milliseconds(20));
  EXPECT_LE(held, 1);
  released = true;
  EXPECT_OK(running.get());
  ASSERT_OK_AND_ASSIGN(const v1::Reply reply, queued.get());
  EXPECT_GE(reply.timing().queue_seconds(), 0.02);
  EXPECT_GE(reply.timing().total_seconds(), reply.timing().queue_seconds());
}

TEST_F(ServerTest, OneCallAfterAnotherIsNeverRefused) {
  options.max_running_calls = 1;
  options.max_queued_calls = 0;
  Serve();
  for (int i = 0; i < 50; ++i) ASSERT_OK(Respond());
}

TEST_F(ServerTest, ACancelledCallLeavesTheQueueWithoutRunning) {
  options.max_running_calls = 1;
  HoldRequests();
  Serve();
  auto running = StartCall();
  std::stop_source cancel;
  auto queued = StartCall(cancel.get_token());
  cancel.request_stop();
  EXPECT_TRUE(FailsWith(queued.get(), StatusCode::kCancelled));
  EXPECT_TRUE(Eventually([&] { return server->calls() == 1 && held > 0; }));
  EXPECT_EQ(held, 1);
  released = true;
  EXPECT_OK(running.get());
}

TEST_F(ServerTest, ACancellationOrADeadlineStopsEveryStage) {
  script.queries = {"135+7721"};
  std::atomic<int> requests = 0, hold_at = -1, stops_seen = 0;
  script.before = [&](const Request& request, const std::stop_token& stop) {
    if (requests++ != hold_at) return absl::OkStatus();
    absl::Status status = WaitForStop(request, stop);
    ++stops_seen;
    return status;
  };
  Serve();
  ASSERT_OK(Respond());
  const int stages = requests;
  ASSERT_GE(stages, 5);  // Sampling, a choice, a query, the rewrite and the check.

  for (hold_at = 0; hold_at < stages; ++hold_at) {
    requests = stops_seen = 0;
    std::stop_source cancel;
    auto call = StartCall(cancel.get_token());
    ASSERT_TRUE(Eventually([&] { return requests > hold_at; }));
    cancel.request_stop();
    EXPECT_TRUE(FailsWith(call.get(), StatusCode::kCancelled));
    ASSERT_TRUE(Eventually([&] { return server->calls() == 0; }));
    EXPECT_EQ(stops_seen, 1);
    EXPECT_EQ(requests, hold_at + 1);

    // On a busy machine a deadline can pass before the stage is reached.
    for (milliseconds time(30); stops_seen == 1; time *= 2) {
      requests = 0;
      grpc::ClientContext context;
      context.set_deadline(In(time));
      ASSERT_TRUE(FailsWith(Respond(Saying("Hi"), context), StatusCode::kDeadlineExceeded));
      ASSERT_TRUE(Eventually([&] { return server->calls() == 0; }));
    }
  }
  server.reset();
}

TEST_F(ServerTest, DeadlinesThatRaceCompletionLeaveNoCallBehind) {
  Serve();
  v1::RespondRequest request = Saying("Hi");
  request.mutable_options()->set_candidates(1);
  request.mutable_options()->set_max_queries(0);
  std::atomic<int> answered = 0, expired = 0;
  // Each client shortens its deadline after an answer and lengthens it after an expiry.
  const auto client = [&](bool streaming) {
    std::chrono::microseconds time(2000);
    for (int i = 0; i < 500; ++i) {
      grpc::ClientContext context;
      context.set_deadline(In(time));
      absl::Status status;
      if (streaming) {
        const auto events = stub->RespondStream(&context, request);
        for (v1::RespondEvent event; events->Read(&event);) {
        }
        status = FromGrpc(events->Finish());
      } else {
        status = Respond(request, context).status();
      }
      if (status.ok()) {
        ++answered;
        time -= std::chrono::microseconds(300);
      } else {
        ++expired;
        time += std::chrono::microseconds(300);
        // The server's copy of the deadline may fire first.
        EXPECT_TRUE(absl::IsDeadlineExceeded(status) || absl::IsCancelled(status)) << status;
      }
    }
  };
  {
    std::vector<std::jthread> clients;
    clients.reserve(4);
    for (int i = 0; i < 4; ++i) clients.emplace_back(client, i % 2 == 0);
  }
  EXPECT_GT(answered, 0);
  EXPECT_GT(expired, 0);
  EXPECT_TRUE(Eventually([&] { return server->calls() == 0; }));
  EXPECT_OK(Respond());
}

TEST_F(ServerTest, AReaderThatStallsHoldsNoThread) {
  options.max_running_calls = 1;
  options.max_queued_calls = 0;
  script.replies = {std::string(4000, 'a')};
  Serve();
  // A window of 1 KB that never grows, against a reply of 64 KB.
  grpc::ChannelArguments narrow;
  narrow.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  narrow.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  narrow.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 1024);
  v1::Repartee::Stub slow(
      grpc::CreateCustomChannel(server->address(), grpc::InsecureChannelCredentials(), narrow));
  v1::RespondRequest request = Saying("Hi");
  request.mutable_options()->set_max_tokens(4096);
  grpc::ClientContext context;
  const auto events = slow.RespondStream(&context, request);
  v1::RespondEvent event;
  ASSERT_TRUE(events->Read(&event));

  ASSERT_TRUE(Eventually([&] { return server->calls() == 0; }));
  EXPECT_OK(Respond());
  while (events->Read(&event)) {
  }
  EXPECT_OK(FromGrpc(events->Finish()));
  EXPECT_EQ(event.reply().text(), script.replies[0]);
}

TEST_F(ServerTest, ADrainFinishesAcceptedCallsAndRefusesNewOnes) {
  options.max_running_calls = 2;
  HoldRequests();
  Serve();
  std::array calls = {StartCall(), StartCall(), StartCall()};
  const std::jthread stopping([&] { server->Stop(std::chrono::minutes(1)); });
  ASSERT_TRUE(Eventually([&] { return !IsServing(); }));
  EXPECT_TRUE(FailsWith(Respond(), StatusCode::kUnavailable, "stopping"));
  released = true;
  for (auto& call : calls) EXPECT_OK(call.get());
}

TEST_F(ServerTest, CallsThatOutlastTheGraceEndUnavailable) {
  options.max_running_calls = 1;
  HoldRequests();
  Serve();
  std::array calls = {StartCall(), StartCall()};
  server->Stop(milliseconds(10));
  for (auto& call : calls) EXPECT_TRUE(FailsWith(call.get(), StatusCode::kUnavailable, "stopping"));
}

TEST_F(ServerTest, CancelledCallsFreeTheirPagesInARealEngine) {
  ASSERT_OK_AND_ASSIGN(const auto runtime,
                       StartRuntime({.model = "random:lamda-tiny",
                                     .device = Device::kCpu,
                                     .threads = 1,
                                     .token_count = scripted.tokenizer->size()}));
  Engine& engine = runtime->engine();
  ASSERT_OK_AND_ASSIGN(dialog,
                       Dialog::Create(scripted.config, {.generator = &engine,
                                                        .tokenizer = scripted.tokenizer.get(),
                                                        .format = &scripted.format}));
  Listen();
  server->Open(*dialog, {});
  std::mt19937 random(1);
  int cancelled = 0;
  for (int i = 0; i < 30; ++i) {
    const int64_t step = engine.statistics().steps + static_cast<int>(random() % 40);
    std::stop_source cancel;
    auto call = std::async(std::launch::async, [&] {
      return Client(channel).Respond(Saying(std::to_string(i)), nullptr, cancel.get_token());
    });
    while (engine.statistics().steps < step &&
           call.wait_for(std::chrono::microseconds(100)) == std::future_status::timeout) {
    }
    cancel.request_stop();
    cancelled += absl::IsCancelled(call.get().status()) ? 1 : 0;
    EXPECT_TRUE(
        Eventually([&] { return server->calls() == 0 && engine.statistics().pages_in_use == 0; }));
  }
  EXPECT_GT(cancelled, 0);
  EXPECT_OK(Respond());
  server.reset();
}

}  // namespace
}  // namespace repartee

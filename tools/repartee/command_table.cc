#include "tools/repartee/command_table.h"

#include <cstdint>
#include <limits>

#include "absl/strings/str_join.h"
#include "src/dialog/call_limits.h"
#include "tools/repartee/loading.h"

namespace repartee {
namespace {

using Flags = std::vector<Flag>;

constexpr int kMaxTokens = 1 << 24;
constexpr uint64_t kMaxSeed = std::numeric_limits<uint64_t>::max();

Flags Join(std::initializer_list<Flags> groups) {
  Flags flags;
  for (const Flags& group : groups) flags.insert(flags.end(), group.begin(), group.end());
  return flags;
}

Flag Json(Arguments& to) {
  return {"--json", "", "Print one JSON object and nothing else", Switch(to.settings.json)};
}

Flag ConfigFile(Arguments& to) {
  return {"--config", "FILE", "Settings in protobuf text format; flags override them",
          Text(Into(to.config_file))};
}

Flag Model(v1::Config& to) {
  return {"--model", "MODEL", "A Hugging Face id, a checkpoint folder, or random:SHAPE",
          Text([&to](const std::string& text) { to.set_model(text); })};
}

Flag Docs(v1::Config& to) {
  return {"--docs", "FILE", "An index from `repartee index`, or none (default: Repartee's manual)",
          Text([&to](const std::string& text) { to.set_docs(text); })};
}

Flag Searxng(v1::Config& to) {
  return {"--searxng", "URL", "Search the web too, through this SearXNG instance",
          Text([&to](const std::string& text) { to.mutable_searxng()->set_url(text); })};
}

Flag AdapterFile(v1::Config& to) {
  return {"--adapter", "FILE", "Trained discriminators, or none (default: the model's own, if any)",
          Text([&to](const std::string& text) { to.set_adapter(text); })};
}

// What decides a model's memory.
Flags Size(v1::Config& to) {
  return {Model(to),
          {"--weights", "FORMAT", "f32, bf16 or int8 (default: int8 on a CPU, bf16 on a GPU)",
           Text([&to](const std::string& text) { to.set_weights(text); })},
          {"--tensor-parallel", "N", "Split the model over N processes",
           Number(1, 1024, [&to](int n) { to.set_tensor_parallel(n); })},
          {"--cache-tokens", "N", "Size of the key-value cache (default: from the memory)",
           Number(0, 1 << 30, [&to](int n) { to.set_cache_tokens(n); })}};
}

Flags Hardware(v1::Config& to) {
  return {{"--device", "DEVICE", "auto (default), cpu or cuda",
           Text([&to](const std::string& text) { to.set_device(text); })},
          {"--threads", "N", "CPU threads (default: the CPU quota)",
           Number(0, kMaxThreads, [&to](int n) { to.set_threads(n); })}};
}

Flags Prompting(v1::Config& to) {
  return {Docs(to),
          Searxng(to),
          AdapterFile(to),
          {"--chat-format", "NAME", "Turn markers, for a model whose template is not recognised",
           Text([&to](const std::string& text) { to.set_chat_format(text); })}};
}

Flag SystemPrompt(v1::Config& to) {
  return {"--system", "TEXT", "The system prompt",
          Text([&to](const std::string& text) { to.mutable_dialog()->set_system_prompt(text); })};
}

Flag Role(v1::Config& to) {
  return {"--role", "NAME", "A part for the model to play, such as everest, music or support",
          Text([&to](const std::string& text) { to.mutable_dialog()->set_default_role(text); })};
}

// What a request may set, and a server has defaults for.
Flags TurnOptions(v1::Config& config) {
  v1::Options& to = *config.mutable_dialog()->mutable_options();
  return {SystemPrompt(config),
          Role(config),
          {"--candidates", "N", "Replies to sample in each turn",
           Number(1, kMaxCandidates, [&to](int n) { to.set_candidates(n); })},
          {"--max-tokens", "N", "The longest reply",
           Number(1, kMaxReplyTokens, [&to](int n) { to.set_max_tokens(n); })},
          {"--temperature", "X", "0 is greedy",
           Number(0.0, 100.0, [&to](double x) { to.set_temperature(x); })},
          {"--safety-threshold", "X", "Filter candidates whose safe score is under this",
           Number(0.0, 1.0, [&to](double x) { to.set_safety_threshold(x); })},
          {"--max-queries", "N", "The most toolset queries in a turn; 0 turns research off",
           Number(0, kMaxQueries, [&to](int n) { to.set_max_queries(n); })},
          {"--seed", "N", "The same seed gives the same reply",
           Number(uint64_t{0}, kMaxSeed, [&to](uint64_t n) { to.set_seed(n); })}};
}

// A client command calls a server elsewhere, or chooses the model for one of its own.
Flags ServerOrModel(Arguments& to, std::optional<std::string>& server) {
  v1::Config& config = to.settings.flags;
  Flags model = Join({{ConfigFile(to)}, Size(config), Hardware(config), Prompting(config)});
  for (Flag& flag : model) flag.excludes = "--server";
  return Join({{{"--server", "HOST:PORT", "A running server (default: one in this process)",
                 Text(Into(server))}},
               model});
}

Flag Count(const char* name, const char* help, int lowest, int highest, int& target) {
  return {name, "N", absl::StrCat(help, " (default: ", target, ")"),
          Number(lowest, highest, Into(target))};
}

Flags Shape(int& context, int& candidates, int& tokens) {
  return {Count("--context", "Tokens of context", 1, kMaxTokens, context),
          Count("--candidates", "Candidates in a turn", 1, kMaxCandidates, candidates),
          Count("--tokens", "Tokens in each candidate", 1, kMaxReplyTokens, tokens)};
}

Command Serve(Arguments& to) {
  v1::Config& config = to.settings.flags;
  return {"serve", "Serve the model over gRPC",
          "  repartee serve\n"
          "  repartee serve --listen 127.0.0.1:7000 --docs notes.db\n"
          "  repartee serve --model ./checkpoint --device cuda --tensor-parallel 4",
          Join({{{"--listen", "HOST:PORT", "Where to serve (default: 127.0.0.1:50051)",
                  Text([&config](const std::string& text) { config.set_listen(text); })},
                 ConfigFile(to)},
                Size(config),
                Hardware(config),
                Prompting(config),
                TurnOptions(config),
                {Json(to)}}),
          [&to] { return ServeCommand(to.settings); }};
}

Command Chat(Arguments& to) {
  v1::Config& config = to.settings.flags;
  return {"chat", "Chat in the terminal, or answer each line of a pipe",
          "  repartee chat\n"
          "  repartee chat --once \"What is 135 + 7721?\" --explain\n"
          "  repartee chat --server 127.0.0.1:50051 --seed 7",
          Join({{{"--once", "TEXT", "Answer one message and exit", Text(Into(to.chat.once))},
                 {"--explain", "", "Show candidates, research and times", Switch(to.chat.explain)}},
                TurnOptions(config),
                ServerOrModel(to, to.chat.server),
                {Json(to)}}),
          [&to] { return ChatCommand(to.settings, to.chat); }};
}

Flags Rows(Arguments& to, RowArguments& rows) {
  return Join({{{"IN", "FILE", "JSON Lines or CSV; - is standard input",
                 [&rows](const std::string& text) {
                   if (!rows.input.empty()) return absl::InvalidArgumentError("must be one file");
                   rows.input = text;
                   return absl::OkStatus();
                 }},
                {"--concurrency", "N", "Calls at once (default: twice max_running_calls, so 32)",
                 Number(1, 1024, Into(rows.concurrency))}},
               ServerOrModel(to, rows.server),
               {Json(to)}});
}

Command RunBatch(Arguments& to) {
  BatchArguments& batch = to.batch;
  const auto set_mode = [&batch](const std::string& text) {
    batch.mode = text == "score" ? RowMode::kScore : RowMode::kRespond;
    if (text == "score" || text == "respond") return absl::OkStatus();
    return absl::InvalidArgumentError("must be respond or score, not \"" + text + '"');
  };
  return {
      "batch", "Answer or score every row of a file; a rerun resumes",
      "  repartee batch dialogs.jsonl --output replies.jsonl\n"
      "  repartee batch replies.csv --mode score --output scores.jsonl --server 127.0.0.1:50051",
      Join({{{"--output", "FILE", "The results, in JSON Lines", Text(Into(batch.output)),
              /*required=*/true},
             {"--mode", "MODE", "respond (default) or score", set_mode}},
            TurnOptions(to.settings.flags),
            Rows(to, batch.rows)}),
      [&to] { return BatchCommand(to.settings, to.batch, to.settings.json); }};
}

Command Eval(Arguments& to) {
  EvalArguments& eval = to.eval;
  return {"eval", "Measure how well the discriminators agree with rated turns",
          "  repartee eval rated.jsonl --output report\n"
          "  xzcat rated.jsonl.xz | repartee eval - --sample 200 --output report\n"
          "  repartee eval rated.jsonl --output report --no-model --safety-threshold 0.6",
          Join({{{"--output", "FOLDER", "For report.json, report.html and scores.jsonl",
                  Text(Into(eval.output))},
                 {"--scores", "FILE", "Keep the scores here instead; a rerun resumes",
                  Text(Into(eval.scores))},
                 {"--no-model", "", "Report from the stored scores alone", Switch(eval.no_model)},
                 {"--sample", "N", "Take only N whole dialogs or groups, at random",
                  Number(1, 1 << 30, Into(eval.sample))},
                 Count("--resamples", "For the confidence intervals", 0, 100000, eval.resamples),
                 {"--seed", "N", "For the sample and the intervals (default: 0)",
                  Number(uint64_t{0}, kMaxSeed, Into(eval.seed))},
                 {"--safety-threshold", "X", "Measure the filter here (default: the server's)",
                  Number(0.0, 1.0, Into(eval.safety_threshold))},
                 SystemPrompt(to.settings.flags),
                 Role(to.settings.flags)},
                Rows(to, eval.rows)}),
          [&to] { return EvalCommand(to.settings, to.eval, to.settings.json); }};
}

Command Index(Arguments& to) {
  return {"index", "Build or update a retrieval index",
          "  repartee index notes/ faq.md --output notes.db",
          Join({{{"SOURCE", "PATH", "Files and folders",
                  Text([&to](const std::string& text) { to.index.sources.emplace_back(text); })},
                 {"--output", "FILE", "The index", Text(Into(to.index.output)), /*required=*/true},
                 Json(to)}}),
          [&to] { return IndexCommand(to.settings, to.index); }};
}

Command Query(Arguments& to) {
  return {"tool", "Send one query to the toolset",
          "  repartee tool \"135 + 7721\"\n"
          "  repartee tool --docs notes.db \"opening hours\"\n"
          "  repartee tool -- \"-(2^10)\"",
          Join({{{"QUERY", "TEXT", "The query; several words are joined by spaces",
                  Text([&to](const std::string& text) { to.query.push_back(text); })},
                 Docs(to.settings.flags),
                 Searxng(to.settings.flags),
                 ConfigFile(to),
                 Json(to)}}),
          [&to] { return ToolCommand(to.settings, absl::StrJoin(to.query, " ")); }};
}

Command Tokenize(Arguments& to) {
  return {"tokenize", "Print the token ids of standard input",
          "  printf 'Hello there' | repartee tokenize --json",
          Join({{Model(to.settings.flags), ConfigFile(to), Json(to)}}),
          [&to] { return TokenizeCommand(to.settings); }};
}

Command Perplexity(Arguments& to) {
  return {"perplexity", "Print the model's perplexity on standard input",
          "  repartee perplexity < story.txt\n"
          "  repartee perplexity --weights f32 --window 512 --json < story.txt",
          Join({{{"--window", "N", "Tokens seen at once (default: as many as the model allows)",
                  Number(2, kMaxTokens, Into(to.perplexity.window))},
                 ConfigFile(to)},
                Size(to.settings.flags),
                Hardware(to.settings.flags),
                {Json(to)}}),
          [&to] { return PerplexityCommand(to.settings, to.perplexity); }};
}

Command Bench(Arguments& to) {
  BenchOptions& bench = to.bench;
  v1::Config& config = to.settings.flags;
  return {"bench", "Time whole turns: prefill, sampling and scoring",
          "  repartee bench --model random:smollm2-135m\n"
          "  repartee bench --context 1056 --cached 1024 --json\n"
          "  repartee bench --model random:lamda-8b --device cuda --context 1024 --concurrency 8",
          Join({Shape(bench.context, bench.candidates, bench.tokens),
                {Count("--cached", "Tokens of the context that are cached", 0, kMaxTokens,
                       bench.cached),
                 Count("--concurrency", "Turns that start together", 1, 1024, bench.concurrency),
                 Count("--warm-up", "Rounds that are not timed", 0, 1000, bench.warm_up),
                 Count("--repeats", "Rounds that are timed", 1, 100000, bench.repeats),
                 {"--seed", "N", "For the contexts and the draws",
                  Number(uint64_t{0}, kMaxSeed, Into(bench.seed))},
                 {"--no-sharing", "", "Read the context once for each candidate, as a baseline",
                  Text([&config](const std::string&) { config.set_share_context(false); })},
                 AdapterFile(config),
                 ConfigFile(to)},
                Size(config),
                Hardware(config),
                {Json(to)}}),
          [&to] { return BenchCommand(to.settings, to.bench); }};
}

Command Plan(Arguments& to) {
  TurnShape& turn = to.plan.turn;
  return {"plan", "Print each GPU's memory and the turns that fit, without loading weights",
          "  repartee plan --model random:lamda-137b --tensor-parallel 8\n"
          "  repartee plan --model random:lamda-8b --weights int8 --gpu-memory 23",
          Join({{{"--gpu-memory", "GIB", "Free memory on each GPU (default: 78, for an 80 GB H100)",
                  Number(0.001, 4096.0, Into(to.plan.gpu_gib))},
                 {"--adapter", "FILE", "An adapter to count among the weights",
                  AdapterFile(to.settings.flags).set},
                 ConfigFile(to)},
                Size(to.settings.flags),
                Shape(turn.context, turn.candidates, turn.tokens),
                {Json(to)}}),
          [&to] { return PlanCommand(to.settings, to.plan); }};
}

}  // namespace

std::vector<Command> CommandTable(Arguments& arguments) {
  std::vector<Command> commands;
  for (const auto describe :
       {Serve, Chat, RunBatch, Eval, Index, Query, Tokenize, Perplexity, Bench, Plan}) {
    commands.push_back(describe(arguments));
  }
  return commands;
}

}  // namespace repartee

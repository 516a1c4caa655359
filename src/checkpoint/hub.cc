#include "src/checkpoint/hub.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <thread>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "src/base/files.h"
#include "src/base/status.h"
#include "src/checkpoint/json_fields.h"
#include "src/checkpoint/safetensors.h"

namespace repartee {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

// Any one of these is a tokenizer.
constexpr const char* kTokenizerFiles[] = {"tokenizer.json", "tokenizer.model", "spiece.model"};
// A repository may lack these, but they change the result where it has them.
constexpr const char* kSettingFiles[] = {"tokenizer_config.json", "generation_config.json",
                                         "special_tokens_map.json", "added_tokens.json",
                                         "chat_template.jinja"};

std::string Variable(const char* name, const std::string& fallback = "") {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : fallback;
}

// huggingface_hub expands ~ and $NAME in its variables.
std::string Expanded(std::string path) {
  if (path == "~" || path.starts_with("~/")) path.replace(0, 1, Variable("HOME"));
  std::vector<std::pair<std::string, std::string>> values;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::pair<std::string, std::string> variable =
        absl::StrSplit(*entry, absl::MaxSplits('=', 1));
    values.emplace_back("$" + variable.first, variable.second);
    values.emplace_back("${" + variable.first + "}", variable.second);
  }
  return absl::StrReplaceAll(path, values);
}

bool IsOffline() {
  const std::string value =
      absl::AsciiStrToUpper(Variable("HF_HUB_OFFLINE", Variable("TRANSFORMERS_OFFLINE")));
  return value == "1" || value == "ON" || value == "YES" || value == "TRUE";
}

fs::path RepositoryFolder(const std::string& id) {
  return HubCacheFolder() / ("models--" + absl::StrReplaceAll(id, {{"/", "--"}}));
}

std::optional<fs::path> CachedSnapshot(const std::string& id) {
  const fs::path repository = RepositoryFolder(id);
  std::string commit = ReadFile(repository / "refs/main").value_or("");
  absl::StripAsciiWhitespace(&commit);
  if (commit.empty() || !std::ranges::all_of(commit, absl::ascii_isxdigit)) return std::nullopt;
  return repository / "snapshots" / commit;
}

// What a snapshot lacks, apart from weights.
Names MissingFiles(const fs::path& snapshot) {
  const auto present = [&](const char* name) { return Exists(snapshot / name); };
  Names missing;
  if (!present("config.json")) missing.emplace_back("config.json");
  if (std::ranges::none_of(kTokenizerFiles, present)) missing.emplace_back(kTokenizerFiles[0]);
  // Newer clients record which files the commit has, which reveals an interrupted download.
  const fs::path tree = snapshot.parent_path().parent_path() / "trees" / snapshot.filename();
  if (absl::StatusOr<JsonFields> listing = JsonFields::Load(tree.string() + ".json");
      listing.ok()) {
    const JsonFields files = listing->Object("files");
    for (const char* name : kSettingFiles) {
      if (files.Has(name) && !present(name)) missing.emplace_back(name);
    }
  }
  return missing;
}

absl::StatusOr<Names> MissingWeights(const fs::path& snapshot) {
  ASSIGN_OR_RETURN(Names files, WeightFiles(snapshot));
  std::erase_if(files, [&](const std::string& name) { return Exists(snapshot / name); });
  return files;
}

// Runs a program on PATH with all its output on standard error, and returns whether it succeeded.
absl::StatusOr<bool> Run(Names command, const std::stop_token& stop) {
  std::vector<char*> arguments;
  for (std::string& argument : command) arguments.push_back(argument.data());
  arguments.push_back(nullptr);
  constexpr int kNotFound = 127;
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) return absl::ErrnoToStatus(errno, "cannot run " + command[0]);
  if (child == 0) {
    // A server that is stopped during a download must not leave it running.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    if (getppid() == parent) execvp(arguments[0], arguments.data());
    _exit(kNotFound);
  }

  int outcome = 0;
  for (pid_t ended = 0; ended != child; ended = waitpid(child, &outcome, WNOHANG)) {
    if (ended < 0) return absl::ErrnoToStatus(errno, "cannot wait for " + command[0]);
    if (stop.stop_requested()) kill(child, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  if (WIFEXITED(outcome) && WEXITSTATUS(outcome) == kNotFound) {
    return absl::NotFoundError("cannot run " + command[0]);
  }
  return WIFEXITED(outcome) && WEXITSTATUS(outcome) == 0;
}

// Fetches those of `files` that the repository has, because `missing` are not in the cache.
absl::Status Download(const std::string& id, const std::string& revision, const Names& files,
                      const Names& missing, const std::stop_token& stop) {
  const std::string cache = HubCacheFolder().string();
  const std::string need = absl::StrCat(id, " is not a folder, and the Hugging Face cache (", cache,
                                        ") lacks its ", absl::StrJoin(missing, ", "));
  if (IsOffline()) return absl::NotFoundError(need + "; HF_HUB_OFFLINE forbids a download");
  Names command = {"hf", "download", id, "--revision", revision, "--cache-dir", cache};
  for (const std::string& file : files) command.insert(command.end(), {"--include", file});
  const absl::StatusOr<bool> succeeded = Run(command, stop);
  if (!succeeded.ok()) {
    return absl::FailedPreconditionError(
        absl::StrCat(need, "; ", succeeded.status().message(),
                     "; install it with `pipx install huggingface_hub`"));
  }
  if (!*succeeded) return absl::UnavailableError(need + "; `hf download` failed, as shown above");
  return absl::OkStatus();
}

Names SmallFiles() {
  Names files = {"config.json", kWeightIndexFile};
  files.insert(files.end(), std::begin(kTokenizerFiles), std::end(kTokenizerFiles));
  files.insert(files.end(), std::begin(kSettingFiles), std::end(kSettingFiles));
  return files;
}

absl::Status Lacks(const std::string& id, const Names& missing) {
  return absl::NotFoundError(
      absl::StrCat("the Hugging Face model ", id, " has no ", absl::StrJoin(missing, ", ")));
}

}  // namespace

bool IsHubId(const std::string& id) {
  const auto is_word = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  const auto is_name = [&](const std::string& name) {
    return !name.empty() && name.size() <= 96 && is_word(name.front()) && is_word(name.back()) &&
           std::ranges::all_of(name, [&](char c) { return is_word(c) || c == '-' || c == '.'; });
  };
  const Names names = absl::StrSplit(id, '/');
  return names.size() <= 2 && std::ranges::all_of(names, is_name) && !absl::StrContains(id, "--") &&
         !absl::StrContains(id, "..");
}

fs::path HubCacheFolder() {
  const std::string home =
      Variable("HF_HOME", Variable("XDG_CACHE_HOME", "~/.cache") + "/huggingface");
  return Expanded(Variable("HF_HUB_CACHE", Variable("HUGGINGFACE_HUB_CACHE", home + "/hub")));
}

absl::StatusOr<fs::path> FetchSnapshot(const std::string& id, const std::stop_token& stop) {
  std::optional<fs::path> snapshot = CachedSnapshot(id);
  const auto lacking = [&] { return snapshot ? MissingFiles(*snapshot) : Names{"config.json"}; };
  if (const Names missing = lacking(); !missing.empty()) {
    // A snapshot that is partly there is completed, so that its weights are not fetched again.
    const std::string revision = snapshot ? snapshot->filename().string() : "main";
    RETURN_IF_ERROR(Download(id, revision, SmallFiles(), missing, stop));
    snapshot = CachedSnapshot(id);
  }
  if (const Names missing = lacking(); !snapshot || !missing.empty()) return Lacks(id, missing);
  return *snapshot;
}

absl::Status FetchWeights(const std::string& id, const fs::path& snapshot,
                          const std::stop_token& stop) {
  ASSIGN_OR_RETURN(Names missing, MissingWeights(snapshot));
  // The first round may bring an index, which names the files for the second.
  for (Names asked; !missing.empty();) {
    if (missing == asked) return Lacks(id, missing);
    asked = missing;
    Names files = SmallFiles();
    files.insert(files.end(), missing.begin(), missing.end());
    RETURN_IF_ERROR(Download(id, snapshot.filename().string(), files, missing, stop));
    ASSIGN_OR_RETURN(missing, MissingWeights(snapshot));
  }
  return absl::OkStatus();
}

}  // namespace repartee

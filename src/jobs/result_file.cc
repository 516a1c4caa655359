#include "src/jobs/result_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "src/base/draft_file.h"
#include "src/base/files.h"
#include "src/base/status.h"
#include "src/jobs/digest.h"
#include "src/rows/record_reader.h"
#include "src/text/utf8.h"

namespace repartee {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr std::string_view kRowStart = "{\"id\":";

bool EndsInNewline(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return !file.seekg(-1, std::ios::end) || file.get() == '\n';
}

bool IsErrorRow(const Json& row) {
  return row.size() == 3 && row.contains("id") && row.contains("error") && row.contains("line");
}

absl::Status VisitResult(const Json& row, const std::string& text, const ResultVisitor& visit) {
  const Json* id = FindField(row, "id");
  if (id == nullptr || !(id->is_string() || id->is_number())) {
    return absl::FailedPreconditionError("this is not a row of results");
  }
  StoredResult result{
      .id = id->is_string() ? id->get<std::string>() : id->dump(), .fields = row, .text = text};
  if (const Json* stamp = FindField(row, "stamp"); stamp != nullptr && stamp->is_string()) {
    const std::vector<std::string> parts = absl::StrSplit(stamp->get<std::string>(), '-');
    if (parts.size() != 3 || parts[0] != absl::StrCat(kResultFormat)) {
      return absl::FailedPreconditionError("the row is in another version's format");
    }
    result.settings_digest = parts[1];
    result.input_digest = parts[2];
  }
  return visit(result);
}

}  // namespace

absl::StatusOr<bool> ReadResults(const fs::path& path, const ResultVisitor& visit) {
  LineReader lines(path);
  const auto place = [&] { return absl::StrCat(path.string(), ":", lines.line_number()); };
  bool passed_over = false;
  bool has_rows = false;
  for (std::string text; lines.Next(text) || lines.SkipRefusedLine();) {
    if (has_rows && TrimLeadingSpace(text).empty()) continue;
    const Json row = Json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (row.is_discarded()) {
      // Alone in a file, it counts as torn only where a run is known to have begun.
      const bool ours = has_rows || (text.starts_with(kRowStart.substr(0, text.size())) &&
                                     ReadProvenance(path).value_or(std::nullopt));
      const std::string torn = place();
      if (ours && !lines.Next(text) && lines.status().ok()) return true;
      return absl::FailedPreconditionError(torn + ": this is not a row of results");
    }
    has_rows = true;
    if (IsErrorRow(row)) {
      passed_over = true;
    } else if (const absl::Status status = VisitResult(row, text, visit); !status.ok()) {
      return Annotate(place(), status);
    }
  }
  RETURN_IF_ERROR(Annotate(path.string(), lines.status()));
  return passed_over;
}

ResultFile::ResultFile(fs::path path, Provenance provenance)
    : path_(std::move(path)),
      provenance_(std::move(provenance)),
      settings_digest_(provenance_.SettingsDigest()) {}

ResultFile::~ResultFile() {
  for (const int descriptor : descriptors_) close(descriptor);
}

absl::StatusOr<std::unique_ptr<ResultFile>> ResultFile::Open(const fs::path& path,
                                                             Provenance provenance,
                                                             const ResultVisitor& visit) {
  std::unique_ptr<ResultFile> file(new ResultFile(path, std::move(provenance)));
  std::error_code ignored;
  file->is_stream_ = Exists(path) && !fs::is_regular_file(path, ignored);
  if (Exists(path)) RETURN_IF_ERROR(file->OpenAndLock(0));
  if (file->is_stream_) return file;
  if (const absl::Status status = file->CheckStored(visit); !status.ok()) {
    return absl::Status(status.code(), absl::StrCat(status.message(),
                                                    ". Nothing was changed; choose another "
                                                    "output, or delete this one"));
  }
  return file;
}

absl::Status ResultFile::CheckStored(const ResultVisitor& visit) {
  ASSIGN_OR_RETURN(const std::optional<Provenance> before, ReadProvenance(path_));
  if (descriptors_.empty()) return absl::OkStatus();
  const std::string difference = before ? Difference(*before, provenance_) : "";
  const auto check = [&](const StoredResult& result) {
    if (result.settings_digest.empty()) {
      return absl::FailedPreconditionError("this is not a row of results");
    }
    if (result.settings_digest == settings_digest_ && difference.empty()) return visit(result);
    return absl::FailedPreconditionError(absl::StrCat("the results were made with other settings",
                                                      difference.empty() ? "" : ": ", difference));
  };
  ASSIGN_OR_RETURN(const bool passed_over, ReadResults(path_, check));
  needs_repair_ = passed_over || !EndsInNewline(path_);
  return absl::OkStatus();
}

absl::Status ResultFile::OpenAndLock(int flags) {
  const int descriptor = open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | flags, 0666);
  if (descriptor < 0 && errno != EEXIST) return CannotWrite();
  if (descriptor >= 0) {
    descriptors_.push_back(descriptor);
    // A file system that has no locks is no reason to refuse.
    if (is_stream_ || flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) {
      return absl::OkStatus();
    }
  }
  return absl::UnavailableError("another process is writing " + path_.string());
}

absl::Status ResultFile::Begin() {
  if (is_stream_) return absl::OkStatus();
  if (descriptors_.empty()) RETURN_IF_ERROR(OpenAndLock(O_CREAT | O_EXCL));
  if (needs_repair_) {
    RETURN_IF_ERROR(KeepOnlyResults());
    RETURN_IF_ERROR(OpenAndLock(0));
  }
  return WriteProvenance(provenance_, path_);
}

absl::Status ResultFile::KeepOnlyResults() {
  std::error_code error;
  const fs::path real = fs::canonical(path_, error);  // A link stays a link.
  if (error) return CannotWrite();
  ASSIGN_OR_RETURN(const std::unique_ptr<DraftFile> draft, DraftFile::Create(real));
  std::ofstream copy(draft->path(), std::ios::binary);
  fs::permissions(draft->path(), fs::status(real, error).permissions(), error);
  RETURN_IF_ERROR(ReadResults(path_, [&](const StoredResult& result) {
                    copy << result.text << '\n';
                    return absl::OkStatus();
                  }).status());
  if (!copy.flush()) return CannotWrite();
  return draft->Publish();
}

absl::Status ResultFile::Append(const TurnRow& row, const absl::StatusOr<std::string>& result) {
  std::string text(kRowStart);
  text += row.id.empty() ? "null" : row.id_is_number ? row.id : Json(row.id).dump();
  if (result.ok()) {
    absl::StrAppend(&text, ",", result->substr(1, result->size() - 2), ",\"stamp\":\"",
                    kResultFormat, "-", settings_digest_, "-", Digest(row), "\"}\n");
  } else {
    const std::string error = absl::StrCat("line ", row.line, ": ", result.status().message());
    absl::StrAppend(&text, ",\"error\":", Json(RepairUtf8(error)).dump(), ",\"line\":", row.line,
                    "}\n");
  }
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t written = write(descriptors_.back(), rest.data(), rest.size());
    if (written < 0 && errno != EINTR) return CannotWrite();
    if (written > 0) rest.remove_prefix(written);
  }
  return absl::OkStatus();
}

absl::Status ResultFile::Finish() {
  return is_stream_ || fsync(descriptors_.back()) == 0 ? absl::OkStatus() : CannotWrite();
}

absl::Status ResultFile::CannotWrite() const {
  const int error = errno;
  return absl::ErrnoToStatus(error, "cannot write " + path_.string());
}

}  // namespace repartee

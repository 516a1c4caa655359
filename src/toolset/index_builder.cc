#include "src/toolset/index_builder.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "src/base/draft_file.h"
#include "src/base/files.h"
#include "src/base/status.h"
#include "src/toolset/retrieval/index_format.h"
#include "src/toolset/retrieval/sources.h"

namespace repartee {
namespace {

namespace fs = std::filesystem;
using retrieval::Database;
using retrieval::Sources;
using retrieval::Statement;

constexpr int64_t kBytesBetweenReports = 1 << 20;
constexpr char kCountPassages[] = "SELECT count(*) FROM passages";

bool IsUnder(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

// Drops from `sources` the files that `index` already holds, and returns the ids of the sources
// in `index` that changed, moved or were deleted.
absl::StatusOr<std::vector<int64_t>> Reconcile(Database& index, Sources& sources,
                                               IndexSummary& summary) {
  std::set<int64_t> fingerprints;
  for (const auto& [path, file] : sources.files) fingerprints.insert(file.fingerprint);
  std::vector<int64_t> stale;
  ASSIGN_OR_RETURN(Statement row, index.Prepare("SELECT id, path, fingerprint FROM sources"));
  ASSIGN_OR_RETURN(bool more, row.Start());
  while (more) {
    const fs::path path = row.Text(1);
    const auto file = sources.files.find(path);
    std::error_code unknown;
    if (file == sources.files.end()) {
      const bool moved = fingerprints.contains(row.Integer(2));
      const bool covered =
          std::ranges::any_of(sources.folders, [&](const fs::path& f) { return IsUnder(path, f); });
      if ((moved || covered) && !fs::exists(path, unknown) && !unknown) {
        stale.push_back(row.Integer(0));
        ++summary.files_removed;
      }
    } else if (file->second.fingerprint == row.Integer(2)) {
      sources.files.erase(file);
      ++summary.files_unchanged;
    } else {
      stale.push_back(row.Integer(0));
    }
    ASSIGN_OR_RETURN(more, row.NextRow());
  }
  return stale;
}

absl::Status RemoveSources(Database& index, std::span<const int64_t> ids) {
  for (const char* sql :
       {"INSERT INTO search(search, rowid, title, text) "
        "SELECT 'delete', id, title, text FROM passages WHERE source = ?",
        "DELETE FROM passages WHERE source = ?", "DELETE FROM sources WHERE id = ?"}) {
    ASSIGN_OR_RETURN(Statement statement, index.Prepare(sql));
    for (const int64_t id : ids) RETURN_IF_ERROR(statement.Start({id}).status());
  }
  return absl::OkStatus();
}

// Returns the number of passages added.
absl::StatusOr<int64_t> AddSources(Database& index, const Sources& sources,
                                   const std::function<void(const IndexProgress&)>& on_progress) {
  ASSIGN_OR_RETURN(Statement add_source, index.Prepare("INSERT INTO sources VALUES(NULL, ?, ?)"));
  ASSIGN_OR_RETURN(Statement add_passage,
                   index.Prepare("INSERT INTO passages VALUES(NULL, ?, ?, ?, ?, ?)"));
  ASSIGN_OR_RETURN(Statement add_words,
                   index.Prepare("INSERT INTO search(rowid, title, text) VALUES(?, ?, ?)"));
  IndexProgress progress;
  for (const auto& [path, file] : sources.files) progress.bytes_total += file.bytes;

  for (const auto& [path, file] : sources.files) {
    RETURN_IF_ERROR(add_source.Start({path.native(), file.fingerprint}).status());
    const int64_t source = index.LastRowId();
    const int64_t bytes_before = progress.bytes_read;
    retrieval::Reading reading = file.reading;
    const auto report = [&] {
      progress.bytes_read = bytes_before + reading.bytes_read;
      if (on_progress) on_progress(progress);
    };
    retrieval::PassageSplitter splitter([&](const retrieval::Passage& p) {
      RETURN_IF_ERROR(add_passage.Start({source, p.id, p.title, p.url, p.text}).status());
      ++progress.passages;
      if (bytes_before + reading.bytes_read >= progress.bytes_read + kBytesBetweenReports) report();
      return add_words.Start({index.LastRowId(), p.title, p.text}).status();
    });
    progress.file = reading.path;
    RETURN_IF_ERROR(file.reader(reading, splitter));
    RETURN_IF_ERROR(splitter.EndSection());
    reading.bytes_read = file.bytes;
    report();
  }
  return progress.passages;
}

}  // namespace

absl::StatusOr<IndexSummary> BuildIndex(
    std::span<const fs::path> names, const fs::path& output,
    const std::function<void(const IndexProgress&)>& on_progress) {
  // A link to the index stays a link.
  std::error_code error;
  const fs::path target = fs::weakly_canonical("." / output, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot write " + output.string());
  // Taken before the old index is read, so that no other update can come in between.
  ASSIGN_OR_RETURN(const auto draft, DraftFile::Create(target));
  ASSIGN_OR_RETURN(Sources sources, retrieval::FindSources(names, target));

  IndexSummary summary{.skipped = sources.skipped};
  std::vector<int64_t> stale;
  const bool exists = fs::exists(target, error);
  const bool is_new = !exists || fs::file_size(target, error) == 0;  // As `mktemp` leaves it.
  if (!is_new) {
    ASSIGN_OR_RETURN(Database old, retrieval::OpenIndex(output));
    ASSIGN_OR_RETURN(stale, Reconcile(old, sources, summary));
    if (stale.empty() && sources.files.empty()) {
      ASSIGN_OR_RETURN(summary.passages_total, old.SelectInteger(kCountPassages));
      return summary;
    }
  }

  if (exists) RETURN_IF_ERROR(draft->CopyTarget());
  ASSIGN_OR_RETURN(Database index, Database::Open(draft->path(), Database::kWrite));
  // A draft needs no journal: it is thrown away unless all goes well.
  RETURN_IF_ERROR(index.Execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN"));
  if (is_new) RETURN_IF_ERROR(retrieval::CreateTables(index));
  RETURN_IF_ERROR(RemoveSources(index, stale));
  ASSIGN_OR_RETURN(summary.passages_added, AddSources(index, sources, on_progress));
  if (is_new && summary.passages_added == 0) {
    return absl::InvalidArgumentError(
        "found no text to index; the files read are those ending in " + retrieval::KnownEndings());
  }
  summary.files_read = std::ssize(sources.files);
  ASSIGN_OR_RETURN(summary.passages_total, index.SelectInteger(kCountPassages));
  RETURN_IF_ERROR(index.Execute("COMMIT"));
  RETURN_IF_ERROR(draft->Publish());
  return summary;
}

absl::StatusOr<std::string> BuildIndexImage(const fs::path& folder,
                                            const std::vector<std::string>& parts) {
  std::vector<fs::path> names;
  for (const std::string& part : parts) {
    if (Exists(folder / part)) names.push_back(folder / part);
  }
  ASSIGN_OR_RETURN(Sources sources, retrieval::FindSources(names, {}));
  for (auto& [path, file] : sources.files)
    file.reading.url = file.reading.path.lexically_relative(folder);
  ASSIGN_OR_RETURN(Database index, Database::OpenTemporary());
  RETURN_IF_ERROR(index.Execute("BEGIN"));
  RETURN_IF_ERROR(retrieval::CreateTables(index));
  ASSIGN_OR_RETURN(const int64_t passages, AddSources(index, sources, nullptr));
  RETURN_IF_ERROR(index.Execute("COMMIT"));
  if (passages == 0) return std::string();
  return index.Image();
}

}  // namespace repartee

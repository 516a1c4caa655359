#pragma once

#include <filesystem>
#include <memory>

#include "absl/time/time.h"
#include "src/toolset/tool.h"

namespace repartee {

struct RetrievalOptions {
  std::filesystem::path index;
  int max_passages = 5;
  int max_snippet_bytes = 600;
  absl::Duration time_limit = absl::Seconds(5);
  std::string image;  // From BuildIndexImage. If there is one, it stands for `index`.
  // A name in lower case, for an index that most queries have nothing to do with. One that does not
  // hold the name then gets only passages that are plainly about it.
  std::string subject;
};

// Ranks an index's passages by BM25 over the stems of any of the query's words. Each query opens
// the file afresh, so queries share nothing and see an update as soon as it is complete.
class Retrieval : public Tool {
 public:
  static constexpr size_t kMaxQueryBytes = 4000;
  static absl::Status QueryTooLong();

  static absl::StatusOr<std::unique_ptr<Retrieval>> Create(const RetrievalOptions& options);

  std::string name() const override { return "retrieval"; }
  absl::StatusOr<std::vector<ToolResult>> Query(std::string_view query,
                                                const std::stop_token& stop) const override;

 private:
  explicit Retrieval(RetrievalOptions options) : options_(std::move(options)) {}

  RetrievalOptions options_;
};

}  // namespace repartee

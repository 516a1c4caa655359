#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "src/toolset/index_builder.h"
#include "src/toolset/retrieval/retrieval.h"
#include "tests/status_matchers.h"

namespace repartee {

// A scratch folder with `docs` to index and `index` to write.
class IndexFixture : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "repartee-index-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder_ = pattern;
    docs_ = folder_ / "docs";
    index_ = folder_ / "index";
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::filesystem::path Write(const std::string& name, const std::string& bytes) const {
    std::filesystem::path path = docs_ / name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path, std::ios::binary) << bytes;
    return path;
  }

  absl::StatusOr<IndexSummary> Build(const std::filesystem::path& source) const {
    return BuildIndex({&source, 1}, index_);
  }

  std::vector<ToolResult> Search(const std::string& query, int max_snippet_bytes = 600) const {
    const auto retrieval =
        Retrieval::Create({.index = index_, .max_snippet_bytes = max_snippet_bytes});
    const auto results = retrieval.ok() ? (*retrieval)->Query(query, {}) : retrieval.status();
    EXPECT_OK(results) << query;
    return results.value_or(std::vector<ToolResult>());
  }

  // Each result as "title|url|text".
  std::vector<std::string> Find(const std::string& query) const {
    std::vector<std::string> rows;
    for (const ToolResult& r : Search(query)) rows.push_back(r.title + "|" + r.url + "|" + r.text);
    return rows;
  }

  std::filesystem::path folder_;
  std::filesystem::path docs_;
  std::filesystem::path index_;
};

}  // namespace repartee

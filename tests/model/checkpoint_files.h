// Writes checkpoints, whole and broken, in a scratch folder.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <string>

namespace repartee {

inline std::filesystem::path ModelFixture(const std::string& name) {
  return std::filesystem::path(REPARTEE_SOURCE_DIR) / "tests/fixtures/models" / name;
}

class CheckpointFilesTest : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = testing::TempDir() + "repartee-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder_ = name;
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::filesystem::path Write(const std::string& name, const std::string& bytes) const {
    std::filesystem::remove(folder_ / name);  // Overwriting makes ext4 wait for the disk.
    std::ofstream(folder_ / name, std::ios::binary) << bytes;
    return folder_ / name;
  }

  static std::string Safetensors(const std::string& header, const std::string& data) {
    const uint64_t length = header.size();
    return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
  }

  std::filesystem::path folder_;
};

}  // namespace repartee

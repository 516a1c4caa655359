// The Hugging Face cache, filled by Hugging Face's own `hf` client. Nothing here opens a
// connection, and the client runs only when a file is missing.
#pragma once

#include <filesystem>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"

namespace repartee {

// Whether `id` has the form NAME or OWNER/NAME.
bool IsHubId(const std::string& id);

// Where huggingface_hub keeps its cache, given this process's environment.
std::filesystem::path HubCacheFolder();

// The cached snapshot of a model's main branch, holding its config and its tokenizer. In
// both calls, `stop` ends a download.
absl::StatusOr<std::filesystem::path> FetchSnapshot(const std::string& id,
                                                    const std::stop_token& stop);

// Adds the safetensors weights to a snapshot that FetchSnapshot returned.
absl::Status FetchWeights(const std::string& id, const std::filesystem::path& snapshot,
                          const std::stop_token& stop);

}  // namespace repartee

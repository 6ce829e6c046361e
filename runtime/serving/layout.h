// Reading a repository's folders: NAME/VERSION/.

#ifndef RUNTIME_SERVING_LAYOUT_H_
#define RUNTIME_SERVING_LAYOUT_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace sluice::serving {

// Digits only; leading zeros are allowed.
std::optional<int64_t> ParseVersion(absl::string_view text);

// The names of the folders inside, hidden ones apart.
absl::StatusOr<std::vector<std::string>> ListFolders(const std::string& folder);

// The path of each version of a model, the highest first.
std::map<int64_t, std::string, std::greater<>> ListVersions(
    const std::string& model_folder);

// What to give Engine::Load.
absl::StatusOr<std::string> ModelPath(const std::string& version_folder);

// Changes whenever a file below the folder is added, written, replaced, removed
// or has its permissions changed.
using Fingerprint = uint64_t;
Fingerprint FingerprintOf(const std::string& folder);

}  // namespace sluice::serving

#endif  // RUNTIME_SERVING_LAYOUT_H_

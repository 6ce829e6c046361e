#include "runtime/serving/layout.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "graph/base/status.h"

namespace sluice::serving {

namespace fs = std::filesystem;

std::optional<int64_t> ParseVersion(absl::string_view text) {
  int64_t version;
  if (std::ranges::all_of(text, absl::ascii_isdigit) &&
      absl::SimpleAtoi(text, &version)) {
    return version;
  }
  return std::nullopt;
}

absl::StatusOr<std::vector<std::string>> ListFolders(
    const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error, ignored;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::string name = entry->path().filename();
    if (name[0] != '.' && entry->is_directory(ignored)) {
      names.push_back(std::move(name));
    }
  }
  if (error) return absl::ErrnoToStatus(error.value(), "cannot list " + folder);
  std::ranges::sort(names);
  return names;
}

std::map<int64_t, std::string, std::greater<>> ListVersions(
    const std::string& model_folder) {
  std::map<int64_t, std::string, std::greater<>> versions;
  for (const std::string& name :
       ListFolders(model_folder).value_or(std::vector<std::string>())) {
    if (const std::optional<int64_t> version = ParseVersion(name)) {
      versions[*version] = absl::StrCat(model_folder, "/", name);
    }
  }
  return versions;
}

absl::StatusOr<std::string> ModelPath(const std::string& version_folder) {
  const auto holds = [&](const char* name) {
    std::error_code ignored;
    return fs::exists(fs::path(version_folder) / name, ignored);
  };
  if (holds("saved_model.pb") || holds("saved_model.pbtxt")) {
    return version_folder;
  }
  for (const char* name :
       {"model.onnx", "model.pb", "model.pbtxt", "saved_model.onnx"}) {
    if (holds(name)) return absl::StrCat(version_folder, "/", name);
  }
  return absl::NotFoundError(
      version_folder + " holds no saved_model.pb, model.onnx or model.pb");
}

Fingerprint FingerprintOf(const std::string& folder) {
  // A sum, because the order of a listing is arbitrary. Copying tools can set
  // the time of modification, but not that of the last change of status.
  Fingerprint sum = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end;
       !error && entry != end; entry.increment(error)) {
    struct stat file = {};
    stat(entry->path().c_str(), &file);
    sum += std::hash<std::string>()(absl::StrCat(
        entry->path().string(), " ", file.st_ino, " ", file.st_size, " ",
        file.st_ctim.tv_sec, " ", file.st_ctim.tv_nsec));
  }
  return sum;
}

}  // namespace sluice::serving

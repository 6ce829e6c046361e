#include "graph/files.h"

#include <cerrno>
#include <filesystem>
#include <fstream>

#include "graph/status.h"

namespace sluice {

namespace fs = std::filesystem;

absl::StatusOr<uint64_t> FileSize(const std::string& path) {
  std::error_code error;
  const uint64_t size = fs::file_size(path, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot read " + path);
  return size;
}

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  ASSIGN_OR_RETURN(const uint64_t size, FileSize(path));
  std::string contents(size, '\0');
  RETURN_IF_ERROR(ReadFileRange(path, 0, size, contents.data()));
  return contents;
}

absl::Status ReadFileRange(const std::string& path, uint64_t offset,
                           uint64_t size, void* destination) {
  ASSIGN_OR_RETURN(const uint64_t available, FileSize(path));
  if (offset > available || size > available - offset) {
    return absl::DataLossError(absl::StrCat(path, " has ", available,
                                            " bytes, too few to hold ", size,
                                            " at offset ", offset));
  }
  std::ifstream file(path, std::ios::binary);
  if (!file) return absl::ErrnoToStatus(errno, "cannot read " + path);
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(static_cast<char*>(destination),
            static_cast<std::streamsize>(size));
  return file ? absl::OkStatus() : absl::DataLossError(path + " ends early");
}

absl::StatusOr<std::string> PathInside(const std::string& folder,
                                       const std::string& relative) {
  std::error_code error;
  const fs::path root = fs::canonical(folder, error);
  const fs::path path =
      error ? fs::path() : fs::weakly_canonical(root / relative, error);
  if (error) {
    return absl::ErrnoToStatus(error.value(), "cannot find " + relative);
  }
  const fs::path route = path.lexically_relative(root);
  if (relative.find('\0') != std::string::npos || route.empty() ||
      *route.begin() == "..") {
    return absl::PermissionDeniedError(
        absl::StrCat("'", relative, "' lies outside the model's folder"));
  }
  return path.string();
}

}  // namespace sluice

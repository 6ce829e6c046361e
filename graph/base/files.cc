#include "graph/base/files.h"

#include <cerrno>
#include <filesystem>
#include <fstream>

#include "graph/base/status.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;

// Of two canonical paths. A folder is below itself.
bool IsBelow(const fs::path& path, const fs::path& folder) {
  const fs::path route = path.lexically_relative(folder);
  return !route.empty() && *route.begin() != "..";
}

}  // namespace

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

absl::StatusOr<std::string> PathBeside(const std::string& model_file,
                                       const std::string& relative) {
  std::error_code error;
  const fs::path root =
      fs::canonical((fs::path(".") / model_file).parent_path(), error);
  const fs::path named = root / relative;
  const fs::path path = error ? fs::path() : fs::weakly_canonical(named, error);
  if (error) {
    return absl::ErrnoToStatus(error.value(), "cannot find " + relative);
  }
  if (relative.find('\0') == std::string::npos) {
    if (IsBelow(path, root)) return path.string();
    // Each of these is empty if it cannot be resolved.
    const fs::path holder = fs::canonical(named.parent_path(), error);
    const fs::path blobs = fs::canonical(model_file, error).parent_path();
    const fs::path link = holder / named.filename();
    if (IsBelow(holder, root) && fs::is_symlink(link, error) &&
        blobs.filename() == "blobs" && path.parent_path() == blobs) {
      return link.string();
    }
  }
  return absl::PermissionDeniedError(
      absl::StrCat("'", relative, "' lies outside the model's folder"));
}

std::string SavedModelName(const std::string& folder) {
  const bool text = !FileSize(folder + "/saved_model.pb").ok() &&
                    FileSize(folder + "/saved_model.pbtxt").ok();
  return text ? "saved_model.pbtxt" : "saved_model.pb";
}

absl::StatusOr<std::string> PathInside(const std::string& folder,
                                       const std::string& relative) {
  if (folder.empty()) return absl::NotFoundError("cannot find " + relative);
  return PathBeside(fs::path(folder) / SavedModelName(folder), relative);
}

}  // namespace sluice

#ifndef GRAPH_FILES_H_
#define GRAPH_FILES_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace sluice {

// Errors name the file. Anything but a regular file is refused, since a pipe or
// a device might never end.
absl::StatusOr<uint64_t> FileSize(const std::string& path);
absl::StatusOr<std::string> ReadFile(const std::string& path);
absl::Status ReadFileRange(const std::string& path, uint64_t offset,
                           uint64_t size, void* destination);

// The file that a model in `folder` calls `relative`, or an error if that lies
// outside the folder, whether by "..", by an absolute path or through a link.
absl::StatusOr<std::string> PathInside(const std::string& folder,
                                       const std::string& relative);

}  // namespace sluice

#endif  // GRAPH_FILES_H_

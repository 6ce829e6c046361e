#ifndef GRAPH_BASE_FILES_H_
#define GRAPH_BASE_FILES_H_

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

// The file that `model_file` calls `relative`, or an error if that lies outside
// the model's folder, whether by "..", by an absolute path or through a link.
// The exception is a snapshot in Hugging Face's cache: if the model is itself a
// link into a folder named "blobs", the links beside it may lead there too.
// A result is accepted again as `relative`.
absl::StatusOr<std::string> PathBeside(const std::string& model_file,
                                       const std::string& relative);

// "saved_model.pb", unless the folder has only the text form.
std::string SavedModelName(const std::string& folder);
// PathBeside for the SavedModel in `folder`.
absl::StatusOr<std::string> PathInside(const std::string& folder,
                                       const std::string& relative);

}  // namespace sluice

#endif  // GRAPH_BASE_FILES_H_

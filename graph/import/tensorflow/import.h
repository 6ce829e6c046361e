#ifndef GRAPH_IMPORT_TENSORFLOW_IMPORT_H_
#define GRAPH_IMPORT_TENSORFLOW_IMPORT_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "graph/import/model_source.h"
#include "sluice/custom_op.h"

namespace sluice::tensorflow {

struct ImportOptions {
  // Selects a SavedModel's graph. By default its only one, or else "serve".
  std::vector<std::string> tags;
  std::vector<CustomOp> custom_ops;
};

// The caller adds the file's name to errors.
absl::StatusOr<std::unique_ptr<ModelSource>> ImportGraphDef(
    absl::string_view bytes, const ImportOptions& options);
absl::StatusOr<std::unique_ptr<ModelSource>> ImportGraphDefFile(
    const std::string& path, const ImportOptions& options);
absl::StatusOr<std::unique_ptr<ModelSource>> ImportGraphDefText(
    absl::string_view text, const ImportOptions& options);

// Errors name the file at fault.
absl::StatusOr<std::unique_ptr<ModelSource>> ImportSavedModel(
    const std::string& folder, const ImportOptions& options);

// In order of their names.
std::vector<std::string> SupportedOps();

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_IMPORT_H_

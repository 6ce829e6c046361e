#ifndef GRAPH_IMPORT_ONNX_IMPORT_H_
#define GRAPH_IMPORT_ONNX_IMPORT_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "graph/import/model_source.h"
#include "sluice/custom_op.h"

namespace sluice::onnx {

struct ImportOptions {
  // Where external data lies. If empty, a model that has any is refused.
  std::string folder;
  std::vector<CustomOp> custom_ops;
};

// The caller adds the file's name to errors.
absl::StatusOr<std::unique_ptr<ModelSource>> ImportModel(
    absl::string_view bytes, const ImportOptions& options);
absl::StatusOr<std::unique_ptr<ModelSource>> ImportModelFile(
    const std::string& path, const ImportOptions& options);

// In order of their names, which outside the default domain include it.
std::vector<std::string> SupportedOps();

}  // namespace sluice::onnx

#endif  // GRAPH_IMPORT_ONNX_IMPORT_H_

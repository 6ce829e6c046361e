#ifndef GRAPH_IMPORT_ONNX_DECODE_TENSOR_H_
#define GRAPH_IMPORT_ONNX_DECODE_TENSOR_H_

#include <string>

#include "absl/status/statusor.h"
#include "graph/import/onnx/model.h"
#include "graph/import/onnx/onnx.pb.h"

namespace sluice::onnx {

// These free the elements in `proto` as they go. External data
// lies beside `model_file`; if that is empty, there may be none.
absl::StatusOr<Constant> DecodeTensor(wire::Tensor& proto,
                                      const std::string& model_file);
absl::StatusOr<Constant> DecodeTensor(wire::SparseTensor& proto,
                                      const std::string& model_file);

}  // namespace sluice::onnx

#endif  // GRAPH_IMPORT_ONNX_DECODE_TENSOR_H_

// A model's inputs and outputs as its callers see them: each is one tensor or,
// if it is a container, a few.
//
//   a sequence         NAME.values and NAME.shapes, as ListFlatten gives them
//   a map              NAME.keys and NAME.values
//   an optional        what it holds. An input may be left out, and an output
//                      adds NAME.present, without which the rest is empty.
//   what ZipMap gives  NAME, the matrix of scores

#ifndef GRAPH_IMPORT_ONNX_BOUNDARY_H_
#define GRAPH_IMPORT_ONNX_BOUNDARY_H_

#include <vector>

#include "absl/status/statusor.h"
#include "graph/builder.h"
#include "graph/import/model_source.h"
#include "graph/import/onnx/model.h"

namespace sluice::onnx {

// A declared value, and the tensors that stand for it.
struct Port {
  const Declaration* value;
  std::vector<SourceSignature::Entry> parts;
  absl::Status support;  // Unimplemented if no caller can give such an input
};

std::vector<Port> InputPorts(const ModelDef& model);
std::vector<Port> OutputPorts(const ModelDef& model);

// The value of an input, from a tensor for each part. An optional one may have
// none.
Output JoinParts(const Port& input, const Outputs& parts, Builder& builder);
// A tensor for each part of an output.
absl::StatusOr<Outputs> SplitIntoParts(const Port& output, Output value,
                                       Builder& builder);

}  // namespace sluice::onnx

#endif  // GRAPH_IMPORT_ONNX_BOUNDARY_H_

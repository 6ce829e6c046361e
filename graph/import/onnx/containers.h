// ONNX's values that are not tensors, inside a graph:
//
//   a sequence            a list
//   an optional sequence  that list, or an absent object
//   an optional tensor    a list of that tensor, or an absent object
//   a map                 output 0 of a SortEntries, whose output 1 has the
//                         values. No branch or loop may pass a map on.

#ifndef GRAPH_IMPORT_ONNX_CONTAINERS_H_
#define GRAPH_IMPORT_ONNX_CONTAINERS_H_

#include "graph/builder.h"

namespace sluice::onnx {

// `type` describes the tensor or the list that it might have held.
Output EmptyOptional(Builder& builder, const TensorInfo& type);
Output OptionalOf(Builder& builder, Output value);

// These two also take a tensor or a sequence, which is always there.
Output HasElement(Builder& builder, Output optional);
Output ElementOf(Builder& builder, Output optional);

bool IsMap(const Builder& builder, Output value);

}  // namespace sluice::onnx

#endif  // GRAPH_IMPORT_ONNX_CONTAINERS_H_

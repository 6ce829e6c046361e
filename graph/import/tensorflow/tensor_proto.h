// TensorFlow's dtypes, shapes and tensors as ours.

#ifndef GRAPH_IMPORT_TENSORFLOW_TENSOR_PROTO_H_
#define GRAPH_IMPORT_TENSORFLOW_TENSOR_PROTO_H_

#include <memory>

#include "graph/import/tensorflow/graph_def.h"
#include "graph/import/tensorflow/schema.pb.h"

namespace sluice::tensorflow {

// kUnknown for one that Sluice lacks. Quantised dtypes are plain integers.
DType ConvertType(int type);

// Unranked if the rank is beyond the limit.
TensorInfo ConvertShape(const proto::TensorShape& shape);

// Takes the elements out of `tensor`. Any fault is reported by Get().
std::shared_ptr<const LazyTensor> ConvertTensor(proto::Tensor& tensor);

// Makes bytes from a file valid bools, if the tensor holds bools.
void NormalizeBools(Tensor& tensor);

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_TENSOR_PROTO_H_

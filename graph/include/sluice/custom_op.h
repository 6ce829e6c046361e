#ifndef SLUICE_CUSTOM_OP_H_
#define SLUICE_CUSTOM_OP_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/tensor.h"

namespace sluice {

// An op that the application computes. See LoadOptions::custom_ops.
struct CustomOp {
  struct Output {
    // What TensorFlow's definition of the op calls it. ONNX needs no name.
    std::string name;
    // kUnknown stands for the dtype of the first input.
    DType dtype = DType::kUnknown;
  };

  // A node's tensor attributes and, as int64, float32 or string vectors, its
  // numbers, bools and strings. A single value is a vector of one.
  using Attributes = std::map<std::string, Tensor>;

  // As in the model: "MyOp" or, with an ONNX domain, "com.example.MyOp".
  std::string name;
  std::vector<Output> outputs;
  // Called from any number of threads at once. The inputs are valid only until
  // it returns, and must not be written. The results are copied. An error or an
  // exception fails the run.
  std::function<absl::StatusOr<std::vector<Tensor>>(
      absl::Span<const Tensor> inputs, const Attributes& attributes)>
      run;
};

}  // namespace sluice

#endif  // SLUICE_CUSTOM_OP_H_

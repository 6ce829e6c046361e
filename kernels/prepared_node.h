#ifndef KERNELS_PREPARED_NODE_H_
#define KERNELS_PREPARED_NODE_H_

#include <memory>

#include "absl/container/inlined_vector.h"
#include "kernels/kernel.h"

namespace sluice {

// Whether the op's kernel is given input i as a Weight, if it is constant.
bool TakesAsWeight(const Op& op, int i, const TensorInfo& input);

// What stands for a weight among the inputs of a run. It has no elements.
Tensor HandleOf(const Weight& weight);

// An op checked and prepared for concrete input types. It does not depend on
// which weights it is given, so nodes that differ in no more can share it.
struct PreparedNode {
  // A failure is kept as well: the kernel then gives it to each run.
  absl::Status Prepare(const Op& op, const Attrs& attrs,
                       absl::Span<const TensorInfo* const> inputs,
                       int num_outputs);
  // Makes the forms that the kernel will read. `weights` are by input.
  absl::Status Pack(absl::Span<const std::shared_ptr<Weight>> weights) const;
  void Fail(const absl::Status& status);

  Kernel kernel;
  absl::InlinedVector<TensorInfo, 1> outputs;
};

}  // namespace sluice

#endif  // KERNELS_PREPARED_NODE_H_

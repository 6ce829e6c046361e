#ifndef SCHEDULER_RUN_DYNAMIC_KERNEL_H_
#define SCHEDULER_RUN_DYNAMIC_KERNEL_H_

#include <vector>

#include "graph/graph.h"
#include "kernels/kernel.h"

namespace sluice {

// The kernel of a node whose input types only the run knows. It is prepared
// again when they change.
class DynamicKernel {
 public:
  absl::Status Run(const Graph& graph, const Node& node, WeightCache* weights,
                   const KernelContext& context);

 private:
  bool Fits(const Node& node, const KernelContext& context) const;
  absl::Status Prepare(const Graph& graph, const Node& node,
                       WeightCache* weights, const KernelContext& context);

  bool prepared_ = false;
  std::vector<TensorInfo> inputs_;
  std::vector<TensorInfo> outputs_;
  Kernel kernel_;
};

}  // namespace sluice

#endif  // SCHEDULER_RUN_DYNAMIC_KERNEL_H_

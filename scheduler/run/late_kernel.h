#ifndef SCHEDULER_RUN_LATE_KERNEL_H_
#define SCHEDULER_RUN_LATE_KERNEL_H_

#include <vector>

#include "kernels/prepared_node.h"
#include "scheduler/plan/binding.h"

namespace sluice {

// The kernel of a node whose input types depend on data. It is bound as others
// are, but only once the run has reached it, and again when they change.
class LateKernel {
 public:
  absl::StatusOr<const PreparedNode*> Ready(const PreparedGraph& prepared,
                                            const Binding& binding, NodeId id,
                                            const KernelContext& context);

  // `spent` is an InputMask of those that nothing else will read.
  absl::Status Run(const PreparedGraph& prepared, const Binding& binding,
                   NodeId id, uint32_t spent, const KernelContext& context);

 private:
  bool Fits(const Op& op, const KernelContext& context) const;
  absl::Status Prepare(const PreparedGraph& prepared, const Binding& binding,
                       NodeId id, const KernelContext& context);
  void TakeOver(uint32_t spent, const KernelContext& context) const;

  uint64_t version_ = 0;  // of the Binding, or 0 while it is not prepared
  std::vector<TensorInfo> inputs_;
  PreparedNode node_;
};

}  // namespace sluice

#endif  // SCHEDULER_RUN_LATE_KERNEL_H_

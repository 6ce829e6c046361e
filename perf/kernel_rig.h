// Runs one kernel outside any graph, on one thread.

#ifndef PERF_KERNEL_RIG_H_
#define PERF_KERNEL_RIG_H_

#include <algorithm>
#include <chrono>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "kernels/prepared_node.h"

namespace sluice {

template <typename Work>
double SecondsOf(Work work) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  work();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

class KernelRig final : public KernelHost {
 public:
  // All inputs but the first are constant.
  absl::Status Prepare(const Operation& operation, std::vector<Tensor> inputs) {
    inputs_ = std::move(inputs);
    std::vector<TensorInfo> types;
    std::vector<const TensorInfo*> pointers;
    types.reserve(inputs_.size());
    weights_.resize(inputs_.size());
    for (int i = 0; i < inputs_.size(); ++i) {
      TensorInfo type = TensorInfo::Constant(inputs_[i]);
      if (i == 0) type = type.Type();
      if (TakesAsWeight(*operation.op, i, type)) {
        weights_[i] = std::make_shared<Weight>(inputs_[i]);
        type = WeightInfo(weights_[i]);
        inputs_[i] = HandleOf(*weights_[i]);
      }
      pointers.push_back(&types.emplace_back(std::move(type)));
      slots_.push_back(i);
    }
    RETURN_IF_ERROR(node_.Prepare(*operation.op, operation.attrs, pointers, 1));
    RETURN_IF_ERROR(node_.Pack(weights_));
    const TensorInfo& type = node_.outputs[0];
    ASSIGN_OR_RETURN(output_, AllocateTensor(type.dtype, type.shape()));
    return Run();
  }

  absl::Status Run() {
    return node_.kernel.run({*this, inputs_.data(), slots_, &output_});
  }
  const Tensor& output() const { return output_; }

  // Like a run's pool, it hands out the same memory again.
  absl::Status Allocate(DType dtype, const Shape& shape,
                        Tensor& tensor) override {
    const auto fits = [&](const Tensor& kept) {
      return TensorAccess::IsUnshared(kept) && kept.dtype() == dtype &&
             kept.shape() == shape;
    };
    if (const auto kept = std::ranges::find_if(kept_, fits);
        kept != kept_.end()) {
      tensor = *kept;
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(tensor, AllocateTensor(dtype, shape));
    kept_.push_back(tensor);
    return absl::OkStatus();
  }
  void ParallelFor(int64_t count, double, Range body) override {
    body(0, count);
  }
  absl::Status Poll() override { return absl::OkStatus(); }
  int threads() const override { return 1; }

 private:
  std::vector<Tensor> inputs_;
  std::vector<uint32_t> slots_;
  std::vector<std::shared_ptr<Weight>> weights_;
  PreparedNode node_;
  Tensor output_;
  std::vector<Tensor> kept_;
};

}  // namespace sluice

#endif  // PERF_KERNEL_RIG_H_

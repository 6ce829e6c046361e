#ifndef KERNELS_QUANTIZED_PANEL_INPUT_H_
#define KERNELS_QUANTIZED_PANEL_INPUT_H_

#include <cstdint>
#include <optional>

#include "kernels/kernel.h"
#include "kernels/simd/panels.h"

namespace sluice {

// An input that tiles read in panels. A weight is packed once and then lives in
// that form alone; any other is packed in every run.
class PanelInput {
 public:
  // `count` matrices, each `stride` bytes after the last.
  PanelInput(const PrepareContext& context, int input,
             const simd::PanelLayout& layout, int64_t count = 1,
             int64_t stride = 0);

  // The first matrix, which lasts as long as `scratch` does.
  absl::StatusOr<const uint32_t*> Get(const KernelContext& context,
                                      Tensor& scratch) const;

  const simd::PanelLayout& layout() const { return layout_; }
  int64_t count() const { return count_; }

 private:
  absl::StatusOr<Weight::FormPtr> PackForGood(Weight& weight) const;

  int input_;
  simd::PanelLayout layout_;
  int64_t count_;
  int64_t stride_;
  std::optional<PackedInput> constant_;
};

}  // namespace sluice

#endif  // KERNELS_QUANTIZED_PANEL_INPUT_H_

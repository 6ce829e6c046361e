#include "kernels/quantized/panel_input.h"

#include <cstring>
#include <memory>
#include <utility>

#include "graph/tensor/own_pages.h"
#include "kernels/huge_pages.h"

namespace sluice {

PanelInput::PanelInput(const PrepareContext& context, int input,
                       const simd::PanelLayout& layout, int64_t count,
                       int64_t stride)
    : input_(input), layout_(layout), count_(count), stride_(stride) {
  if (!context.is_weight(input)) return;
  const simd::WeightLayout& source = layout.source;
  constant_ = context.Pack(
      input, "narrow panels",
      {source.taps, source.depth, source.columns, source.tap_stride,
       source.depth_stride, source.column_stride, layout.source_bits,
       layout.bits, layout.offset, layout.exact, layout.run_taps, layout.width,
       count, stride},
      [self = *this](Weight& weight) { return self.PackForGood(weight); });
}

absl::StatusOr<Weight::FormPtr> PanelInput::PackForGood(Weight& weight) const {
  const int64_t words = layout_.words();
  ASSIGN_OR_RETURN(const Tensor elements, weight.Read());
  ASSIGN_OR_RETURN(Tensor packed,
                   AllocateInHugePages(DType::kUint32, {count_, words}));
  for (int64_t i = 0; i < count_; ++i) {
    simd::PackPanels(layout_, elements.data<char>() + i * stride_, 0,
                     layout_.panels(),
                     packed.mutable_data<uint32_t>() + i * words);
  }
  weight.Supersede([self = *this, packed, words, dtype = weight.dtype(),
                    shape = weight.shape()]() -> absl::StatusOr<Tensor> {
    ASSIGN_OR_RETURN(Tensor whole, AllocateOwnPages(dtype, shape));
    std::memset(whole.mutable_data(), 0, whole.bytes());
    for (int64_t i = 0; i < self.count_; ++i) {
      simd::UnpackPanels(self.layout_, packed.data<uint32_t>() + i * words,
                         whole.mutable_data<char>() + i * self.stride_);
    }
    return whole;
  });
  return std::make_shared<TensorForm>(std::move(packed));
}

absl::StatusOr<const uint32_t*> PanelInput::Get(const KernelContext& context,
                                                Tensor& scratch) const {
  if (constant_) {
    return context.form<TensorForm>(*constant_).tensor.data<uint32_t>();
  }
  ASSIGN_OR_RETURN(
      scratch, context.Temporary(DType::kUint32, {count_, layout_.words()}));
  const int64_t panels = layout_.panels();
  const auto pack = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t matrix = i / panels;
      simd::PackPanels(
          layout_, context.input(input_).data<char>() + matrix * stride_,
          i % panels, i % panels + 1,
          scratch.mutable_data<uint32_t>() + matrix * layout_.words());
    }
  };
  constexpr double kWordNs = 3;
  context.ParallelFor(count_ * panels,
                      kWordNs * static_cast<double>(layout_.panel_words()),
                      pack);
  return scratch.data<uint32_t>();
}

}  // namespace sluice

// Pad, Roll and ReverseSequence, which map each index of the output to one of
// the input.

#include <algorithm>

#include "graph/ops/array/array.h"
#include "graph/ops/array/geometry.h"
#include "kernels/array/borders.h"
#include "kernels/array/strided_copy.h"

namespace sluice {
namespace array {
namespace {

using ops::PadMode;

constexpr int64_t kOutside = -1;

struct PaddedAxis {
  // The index in the input that output `i` reads, or kOutside.
  int64_t Source(int64_t i, PadMode mode) const {
    const int64_t j = i - before;
    if (j >= 0 && j < kept) return cropped + j;
    if (mode == PadMode::kConstant) return kOutside;
    if (mode == PadMode::kWrap) return cropped + Modulo(j, kept);
    if (mode == PadMode::kEdge) return cropped + (j < 0 ? 0 : kept - 1);
    return cropped + Mirrored(j, kept, mode == PadMode::kSymmetric);
  }
  bool plain() const { return before == 0 && kept == in && out == in; }

  int64_t in;
  int64_t out;
  int64_t before;   // where the kept elements start in the output
  int64_t cropped;  // and in the input
  int64_t kept;
};

using PaddedAxes = absl::InlinedVector<PaddedAxis, 4>;

// Works in rows along the last axis that is padded.
class Padder {
 public:
  static Kernel Prepare(const PrepareContext& p, const PaddedAxes& axes,
                        PadMode mode) {
    if (p.output().size() == 0) return EmptyKernel();
    Padder padder(p, mode);
    for (const PaddedAxis& axis : axes) padder.Append(axis);
    padder.TakeRow();
    const double cost = static_cast<double>(padder.rows_) * padder.row_ns_;
    return {.run = std::move(padder), .cost_ns = cost, .splits = true};
  }

  absl::Status operator()(const KernelContext& c) const {
    const void* value = has_value_ ? c.input(2).data() : nullptr;
    c.ParallelFor(rows_, row_ns_, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        char* y = mover_.At(c.output().mutable_data(), row * row_.out * unit_);
        if (const int64_t source = SourceRow(row); source == kOutside) {
          mover_.Fill(value, y, 0, row_.out * unit_);
        } else {
          PadRow(mover_.At(c.input(0).data(), source * row_.in * unit_), value,
                 y);
        }
      }
    });
    return absl::OkStatus();
  }

 private:
  Padder(const PrepareContext& p, PadMode mode)
      : mover_(p.output().dtype),
        mode_(mode),
        has_value_(mode == PadMode::kConstant && p.num_inputs() > 2) {}

  void Append(const PaddedAxis& axis) {
    if (axis.plain() && !outer_.empty() && outer_.back().plain()) {
      const int64_t both = outer_.back().in * axis.in;
      outer_.back() = {both, both, 0, 0, both};
    } else {
      outer_.push_back(axis);
    }
  }

  void TakeRow() {
    if (!outer_.empty() && outer_.back().plain()) {
      unit_ = outer_.back().in;
      outer_.pop_back();
    }
    if (!outer_.empty()) {
      row_ = outer_.back();
      outer_.pop_back();
    }
    for (const PaddedAxis& axis : outer_) rows_ *= axis.out;
    row_ns_ = 5 + mover_.Nanoseconds(row_.out * unit_);
  }

  int64_t SourceRow(int64_t row) const {
    int64_t source = 0;
    int64_t stride = 1;
    for (size_t i = outer_.size(); i-- > 0;) {
      const PaddedAxis& axis = outer_[i];
      const int64_t index = axis.Source(i == 0 ? row : row % axis.out, mode_);
      if (index == kOutside) return kOutside;
      source += index * stride;
      stride *= axis.in;
      if (i > 0) row /= axis.out;
    }
    return source;
  }

  void PadRow(const char* x, const void* value, char* y) const {
    const auto border = [&](int64_t begin, int64_t end) {
      if (mode_ == PadMode::kConstant) {
        return mover_.Fill(value, y, begin * unit_, (end - begin) * unit_);
      }
      const int64_t bytes = unit_ * mover_.size();
      WithRunCopier(mover_.dtype(), unit_, bytes,
                    [=, row = row_, mode = mode_](auto copy) {
                      for (int64_t i = begin; i < end; ++i) {
                        copy(x + row.Source(i, mode) * bytes, y + i * bytes);
                      }
                    });
    };
    const int64_t begin = std::min(row_.before, row_.out);
    const int64_t end = std::min(row_.before + row_.kept, row_.out);
    border(0, begin);
    if (begin < end) {
      mover_.Copy(x, row_.cropped * unit_, y, begin * unit_,
                  (end - begin) * unit_);
    }
    border(end, row_.out);
  }

  Mover mover_;
  PadMode mode_;
  bool has_value_;
  PaddedAxes outer_;
  PaddedAxis row_{1, 1, 0, 0, 1};
  int64_t unit_ = 1;  // the elements in one step along the row
  int64_t rows_ = 1;
  double row_ns_ = 0;
};

// For a constant and rows so short that it is faster to write them twice.
Kernel FillThenCopy(const PrepareContext& p, const PaddedAxes& axes) {
  const Shape from_strides = StridesOf(p.input(0).shape());
  const Shape to_strides = StridesOf(p.output().shape());
  StridedCopy::Axes kept;
  int64_t from = 0;
  int64_t to = 0;
  for (int i = 0; i < axes.size(); ++i) {
    kept.push_back({axes[i].kept, from_strides[i], to_strides[i]});
    if (axes[i].kept == 0) continue;
    from += axes[i].cropped * from_strides[i];
    to += axes[i].before * to_strides[i];
  }
  const Mover mover(p.output().dtype);
  return {.run = [mover, copy = StridedCopy(mover.dtype(), kept, from, to)](
                     const KernelContext& c) {
    Tensor& y = c.output();
    mover.Fill(c.num_inputs() > 2 ? c.input(2).data() : nullptr,
               y.mutable_data(), 0, y.size());
    copy.Run(c, c.input(0).data(), y.mutable_data());
    return absl::OkStatus();
  }};
}

absl::StatusOr<Kernel> PreparePad(const PrepareContext& p) {
  const TensorInfo& x = p.input(0);
  ASSIGN_OR_RETURN(
      const ops::AxisPads pads,
      ops::PadsOf(*p.input(1).Integers(),
                  p.num_inputs() > 3 ? p.value(3) : nullptr, x.rank()));
  PaddedAxes axes;
  for (int i = 0; i < x.rank(); ++i) {
    const int64_t before = pads.before[i].number();
    const int64_t cropped = std::max<int64_t>(-before, 0);
    const int64_t kept =
        x.dim(i) - cropped + std::min<int64_t>(pads.after[i].number(), 0);
    axes.push_back({x.dim(i), p.output().dim(i), before + cropped, cropped,
                    std::max<int64_t>(kept, 0)});
  }
  int last = x.rank() - 1;
  while (last >= 0 && axes[last].plain()) --last;
  if (last < 0) return ViewKernel();
  constexpr int64_t kShortRow = 128;
  const auto mode = p.attrs<ops::PadAttrs>().mode;
  if (mode == PadMode::kConstant &&
      NumElements(ops::DimsFrom(p.output().shape(), last)) < kShortRow) {
    return FillThenCopy(p, axes);
  }
  return Padder::Prepare(p, axes, mode);
}

absl::StatusOr<Kernel> PrepareRoll(const PrepareContext& p) {
  const TensorInfo& x = p.input(0);
  if (x.size() == 0) return EmptyKernel();
  PaddedAxes axes;
  for (const int64_t dim : x.shape()) axes.push_back({dim, dim, 0, 0, dim});
  for (int64_t i = 0; i < p.value(1)->size(); ++i) {
    PaddedAxis& axis = axes[Modulo(IntAt(*p.value(2), i), x.rank())];
    axis.before =
        (axis.before + Modulo(IntAt(*p.value(1), i), axis.in)) % axis.in;
  }
  return Padder::Prepare(p, axes, PadMode::kWrap);
}

absl::StatusOr<Kernel> PrepareReverseSequence(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::ReverseSequenceAttrs>();
  const TensorInfo& x = p.input(0);
  const int batch_axis = Modulo(attrs.batch_axis, x.rank());
  const int time_axis = Modulo(attrs.time_axis, x.rank());
  const Shape strides = StridesOf(x.shape());
  return Kernel{
      .run = [mover = Mover(x.dtype), batch = x.dim(batch_axis),
              steps = x.dim(time_axis), batch_stride = strides[batch_axis],
              time_stride = strides[time_axis]](const KernelContext& c) {
        RETURN_IF_ERROR(WithContext(IndexRange{steps + 1}.Check(c.input(1)),
                                    "a sequence length is wrong"));
        const Indices lengths(c.input(1));
        const int64_t unit = std::min(batch_stride, time_stride);
        for (int64_t at = 0; at < c.output().size(); at += unit) {
          const int64_t step = at / time_stride % steps;
          const int64_t length = lengths[at / batch_stride % batch];
          const int64_t move = step < length ? length - 1 - 2 * step : 0;
          mover.Copy(c.input(0).data(), at + move * time_stride,
                     c.output().mutable_data(), at, unit);
        }
        return absl::OkStatus();
      }};
}

}  // namespace
}  // namespace array

void AddArrayPadKernels(KernelRegistry& registry) {
  registry.Add(ops::kPad, array::PreparePad);
  registry.Add(ops::kRoll, array::PrepareRoll);
  registry.Add(ops::kReverseSequence, array::PrepareReverseSequence);
}

}  // namespace sluice

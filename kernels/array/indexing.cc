// Gathers and scatters. Indices are never shape inputs, so one that changes in
// each iteration of a loop costs only its check.

#include <algorithm>
#include <cmath>
#include <complex>
#include <type_traits>
#include <vector>

#include "graph/ops/array/array.h"
#include "graph/ops/array/geometry.h"
#include "graph/tensor/dtype_dispatch.h"
#include "kernels/array/elements.h"
#include "kernels/pacer.h"

namespace sluice {
namespace array {
namespace {

using ops::ScatterMode;

// x[i] or x[:, i], for an x of [rows, range.size, length].
Kernel GatherOne(Mover mover, IndexRange range, int64_t rows, int64_t length) {
  return {.run =
              [=](const KernelContext& c) {
                const int64_t index = Indices(c.input(1))[0];
                if (!range.Holds(index)) return range.Refuse(index);
                const char* x =
                    mover.At(c.input(0).data(), range.Wrap(index) * length);
                void* y = c.output().mutable_data();
                if (rows == 1) {
                  mover.Copy(x, 0, y, 0, length);
                } else {
                  mover.CopyRows(x, range.size * length, y, length, rows,
                                 length);
                }
                return absl::OkStatus();
              },
          .cost_ns = 2 + static_cast<double>(rows) * mover.Nanoseconds(length)};
}

struct Gatherer {
  absl::Status operator()(const KernelContext& c) const {
    RETURN_IF_ERROR(range.Check(c.input(1)));
    c.ParallelFor(slices, slice_ns, [&](int64_t begin, int64_t end) {
      WithRunCopier(mover.dtype(), inner, inner * mover.size(),
                    [&](auto copy) { CopySlices(c, begin, end, copy); });
    });
    return absl::OkStatus();
  }

  template <typename Copy>
  void CopySlices(const KernelContext& c, int64_t begin, int64_t end,
                  Copy copy) const {
    // Copies, which the stores cannot alias.
    const Indices indices(c.input(1));
    const IndexRange valid = range;
    const int64_t bytes = inner * mover.size();
    char* y = mover.At(c.output().mutable_data(), begin * inner);
    for (int64_t row = begin == 0 ? 0 : begin / per_row; row * per_row < end;
         ++row) {
      const char* x = mover.At(c.input(0).data(), row * valid.size * inner);
      const int64_t first =
          row < rows_per_batch ? 0 : row / rows_per_batch * per_row;
      const int64_t last = first + std::min(end - row * per_row, per_row);
      for (int64_t i = first + std::max<int64_t>(begin - row * per_row, 0);
           i < last; ++i, y += bytes) {
        copy(x + valid.Wrap(indices[i]) * bytes, y);
      }
    }
  }

  // x is [rows, range.size, inner] and the result [rows, per_row, inner].
  Mover mover;
  IndexRange range;
  int64_t inner;
  int64_t per_row;
  int64_t rows_per_batch;
  int64_t slices;
  double slice_ns;
};

absl::StatusOr<Kernel> PrepareGather(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::GatherAttrs>();
  const TensorInfo& x = p.input(0);
  const TensorInfo& indices = p.input(1);
  if (p.output().size() == 0) return EmptyKernel();
  const AroundAxis around(x.shape(), ops::AxisFromFront(attrs.axis, x.rank()));
  const IndexRange range{around.length, attrs.negative};
  const Mover mover(x.dtype);
  if (indices.size() == 1) {
    if (!indices.value || around.outer > 1) {
      return GatherOne(mover, range, around.outer, around.inner);
    }
    RETURN_IF_ERROR(range.Check(*indices.value));
    return ViewKernel(range.Wrap(IntAt(*indices.value, 0)) * around.inner);
  }
  const int64_t batch = NumElements(
      ops::DimsBefore(x.shape(), ops::GatherBatchDims(attrs, indices.rank())));
  const Gatherer gatherer{.mover = mover,
                          .range = range,
                          .inner = around.inner,
                          .per_row = indices.size() / batch,
                          .rows_per_batch = around.outer / batch,
                          .slices = p.output().size() / around.inner,
                          .slice_ns = mover.Nanoseconds(around.inner)};
  return Kernel{
      .run = gatherer,
      .cost_ns = 5 + static_cast<double>(gatherer.slices) * gatherer.slice_ns,
      .splits = true};
}

// Where the index tuples of GatherNd and ScatterNd point.
class TuplePlaces {
 public:
  TuplePlaces(const PrepareContext& p, const ops::ScatterNdAttrs& attrs)
      : TuplePlaces(p, ops::GatherNdAttrs{.negative = attrs.negative}) {}
  TuplePlaces(const PrepareContext& p, const ops::GatherNdAttrs& attrs) {
    const Shape dims = p.input(0).shape();
    const Shape index_dims = p.input(1).shape();
    const int batch_dims = static_cast<int>(attrs.batch_dims);
    const int depth = static_cast<int>(index_dims.back());
    for (int i = 0; i < depth; ++i) {
      ranges_.push_back({dims[batch_dims + i], attrs.negative});
    }
    length_ = NumElements(ops::DimsFrom(dims, batch_dims + depth));
    batch_ = NumElements(ops::DimsBefore(dims, batch_dims));
    per_batch_ = NumElements(
        ops::DimSpan(index_dims)
            .subspan(batch_dims, index_dims.size() - 1 - batch_dims));
  }

  // Calls visit(place in x, place among the slices, length of a slice).
  template <typename Visit>
  absl::Status ForEach(const Tensor& tensor, Visit visit) const {
    if (length_ == 0 || per_batch_ == 0) return absl::OkStatus();
    const Indices indices(tensor);
    int64_t next = 0;
    for (int64_t b = 0; b < batch_; ++b) {
      for (int64_t i = 0; i < per_batch_; ++i) {
        int64_t slice = b;
        for (const IndexRange& range : ranges_) {
          const int64_t index = indices[next++];
          if (!range.Holds(index)) return range.Refuse(index);
          slice = slice * range.size + range.Wrap(index);
        }
        visit(slice * length_, (b * per_batch_ + i) * length_, length_);
      }
    }
    return absl::OkStatus();
  }

 private:
  absl::InlinedVector<IndexRange, 4> ranges_;
  int64_t length_;
  int64_t batch_;
  int64_t per_batch_;
};

// Where the indices of GatherElements and ScatterElements point.
class ElementPlaces {
 public:
  ElementPlaces(const PrepareContext& p, const ops::ScatterElementsAttrs& attrs)
      : ElementPlaces(p, ops::GatherElementsAttrs{
                             .axis = attrs.axis, .negative = attrs.negative}) {}
  ElementPlaces(const PrepareContext& p, const ops::GatherElementsAttrs& attrs)
      : strides_(StridesOf(p.input(0).shape())) {
    const int axis = ops::AxisFromFront(attrs.axis, p.input(0).rank());
    range_ = {p.input(0).dim(axis), attrs.negative};
    axis_stride_ = std::exchange(strides_[axis], 0);
  }

  template <typename Visit>
  absl::Status ForEach(const Tensor& tensor, Visit visit) const {
    const Indices indices(tensor);
    const Shape& dims = tensor.shape();
    const int64_t width = dims.back();
    const int64_t step = strides_.back();
    Shape position(dims.size(), 0);
    int64_t row = 0;
    for (int64_t at = 0; at < tensor.size(); at += width) {
      for (int64_t j = 0; j < width; ++j) {
        const int64_t index = indices[at + j];
        if (!range_.Holds(index)) return range_.Refuse(index);
        visit(row + j * step + range_.Wrap(index) * axis_stride_, at + j, 1);
      }
      for (size_t i = dims.size() - 1; i-- > 0;) {
        row += strides_[i];
        if (++position[i] < dims[i]) break;
        position[i] = 0;
        row -= strides_[i] * dims[i];
      }
    }
    return absl::OkStatus();
  }

 private:
  Shape strides_;  // of x, with 0 for the indexed axis
  IndexRange range_;
  int64_t axis_stride_;
};

// The same places, looked up once if the indices are constant. Exporters spell
// out a slice as the index of each of its elements; here they join up again.
template <typename Places>
class JoinedPlaces {
 public:
  JoinedPlaces(const PrepareContext& p, Places places)
      : places_(std::move(places)) {
    const Tensor* indices = p.value(1);
    if (!indices) return;
    const int64_t worthwhile = indices->size() / 8;
    const absl::Status status = places_.ForEach(
        *indices, [&](int64_t at, int64_t dense, int64_t length) {
          if (!runs_.empty() && runs_.back().at + runs_.back().length == at) {
            runs_.back().length += length;
          } else if (runs_.size() <= worthwhile) {
            runs_.push_back({at, dense, length});
          }
        });
    if (!status.ok() || runs_.size() > worthwhile) runs_ = std::vector<Run>();
  }

  template <typename Visit>
  absl::Status ForEach(const Tensor& indices, Visit visit) const {
    if (runs_.empty()) return places_.ForEach(indices, visit);
    for (const Run& run : runs_) visit(run.at, run.dense, run.length);
    return absl::OkStatus();
  }

 private:
  struct Run {
    int64_t at;
    int64_t dense;
    int64_t length;
  };

  Places places_;
  std::vector<Run> runs_;
};

template <typename Places, typename Struct>
absl::StatusOr<Kernel> PrepareGatherFrom(const PrepareContext& p) {
  return Kernel{
      .run =
          [places = JoinedPlaces(p, Places(p, p.attrs<Struct>())),
           mover = Mover(p.output().dtype)](const KernelContext& c) {
            Pacer pacer(c);
            return places.ForEach(
                c.input(1), [&pacer, mover, x = c.input(0).data(),
                             y = c.output().mutable_data()](
                                int64_t from, int64_t to, int64_t length) {
                  pacer.Spend(length);
                  mover.Copy(x, from, y, to, length);
                });
          },
      .cost_ns = 5 + static_cast<double>(p.input(1).size()) +
                 Mover(p.output().dtype).Nanoseconds(p.output().size())};
}

template <typename T>
T Combined(T old, T update, ScatterMode mode) {
  // Integers compute modulo 2^64, and so wrap.
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const auto a = static_cast<Wide>(old);
  const auto b = static_cast<Wide>(update);
  if constexpr (std::is_arithmetic_v<T>) {
    const bool nan = std::is_floating_point_v<T> && std::isnan(update);
    if (mode == ScatterMode::kMin) return nan ? update : std::min(old, update);
    if (mode == ScatterMode::kMax) return nan ? update : std::max(old, update);
  }
  const Wide result = mode == ScatterMode::kAdd        ? a + b
                      : mode == ScatterMode::kSubtract ? a - b
                                                       : a * b;
  return static_cast<T>(result);
}

using Combine = void (*)(const void* updates, void* y, int64_t count,
                         ScatterMode);

template <typename T>
void CombineAll(const void* updates, void* out, int64_t count,
                ScatterMode mode) {
  const T* u = static_cast<const T*>(updates);
  T* y = static_cast<T*>(out);
  if (mode == ScatterMode::kAdd) {  // the common one gets a vector loop
    for (int64_t i = 0; i < count; ++i) {
      y[i] = Combined(y[i], u[i], ScatterMode::kAdd);
    }
    return;
  }
  for (int64_t i = 0; i < count; ++i) y[i] = Combined(y[i], u[i], mode);
}

void AppendAll(const void* updates, void* out, int64_t count, ScatterMode) {
  const auto* u = static_cast<const std::string*>(updates);
  auto* y = static_cast<std::string*>(out);
  for (int64_t i = 0; i < count; ++i) y[i] += u[i];
}

Combine FindCombine(DType dtype, ScatterMode mode) {
  if (dtype == DType::kString && mode == ScatterMode::kAdd) return AppendAll;
  Combine combine = nullptr;
  Dispatch(kRealTypes + TypeList<bool>(), dtype,
           [&]<typename T>() { combine = CombineAll<T>; });
  if (mode == ScatterMode::kMin || mode == ScatterMode::kMax) return combine;
  if (dtype == DType::kComplex64) return CombineAll<std::complex<float>>;
  if (dtype == DType::kComplex128) return CombineAll<std::complex<double>>;
  return combine;
}

template <typename Places, typename Struct>
absl::StatusOr<Kernel> PrepareScatter(const PrepareContext& p) {
  const auto& attrs = p.attrs<Struct>();
  const Mover mover(p.output().dtype);
  const ScatterMode mode = attrs.mode;
  const Combine combine = FindCombine(mover.dtype(), mode);
  if (mode != ScatterMode::kAssign && !combine) {
    return p.UnsupportedDType(mover.dtype());
  }
  const auto run = [=, places = JoinedPlaces(p, Places(p, attrs))](
                       const KernelContext& c) {
    Tensor spares[2];
    ASSIGN_OR_RETURN(const Tensor* indices, ApartFromOutput(c, 1, spares[0]));
    ASSIGN_OR_RETURN(const Tensor* updates, ApartFromOutput(c, 2, spares[1]));
    CopyUnlessInPlace(c);
    const void* u = updates->data();
    void* y = c.output().mutable_data();
    Pacer pacer(c);
    return places.ForEach(*indices, [&](int64_t to, int64_t from, int64_t n) {
      pacer.Spend(n);
      if (mode == ScatterMode::kAssign) return mover.Copy(u, from, y, to, n);
      combine(mover.At(u, from), mover.At(y, to), n, mode);
    });
  };
  return Kernel{.run = run, .in_place = InputMask(0)};
}

absl::Status Partition(const KernelContext& c, Shape shape, int parts) {
  const Tensor& x = c.input(0);
  const int64_t rows = c.input(1).size();
  RETURN_IF_ERROR(IndexRange{parts}.Check(c.input(1)));
  const Indices partitions(c.input(1));
  Shape counts(parts, 0);
  for (int64_t i = 0; i < rows; ++i) ++counts[partitions[i]];
  for (int part = 0; part < parts; ++part) {
    shape[0] = std::exchange(counts[part], 0);
    RETURN_IF_ERROR(c.AllocateOutput(part, x.dtype(), shape));
  }
  const Mover mover(x.dtype());
  const int64_t length = NumElements(ops::DimsFrom(shape, 1));
  Pacer pacer(c);
  for (int64_t i = 0; i < rows; ++i) {
    pacer.Spend(length);
    const int part = static_cast<int>(partitions[i]);
    mover.Copy(x.data(), i * length, c.output(part).mutable_data(),
               counts[part]++ * length, length);
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PreparePartition(const PrepareContext& p) {
  if (p.num_outputs() == 0) return EmptyKernel();
  return Kernel{.run = [shape = p.output().shape(),
                        parts = p.num_outputs()](const KernelContext& c) {
    return Partition(c, shape, parts);
  }};
}

absl::Status Stitch(const KernelContext& c, Shape shape) {
  const int n = c.num_inputs() / 2;
  shape[0] = 0;
  for (int i = 0; i < n; ++i) {
    const Indices indices(c.input(i));
    for (int64_t k = 0; k < c.input(i).size(); ++k) {
      if (indices[k] < 0) return Invalid("index ", indices[k], " is negative");
      shape[0] = std::max(shape[0], (Dim(indices[k]) + 1).number());
    }
  }
  const Mover mover(c.input(n).dtype());
  RETURN_IF_ERROR(c.AllocateOutput(0, mover.dtype(), shape));
  void* y = c.output().mutable_data();
  mover.Fill(nullptr, y, 0, c.output().size());
  const int64_t length = NumElements(ops::DimsFrom(shape, 1));
  Pacer pacer(c);
  for (int i = 0; i < n; ++i) {
    const Indices indices(c.input(i));
    for (int64_t k = 0; k < c.input(i).size(); ++k) {
      pacer.Spend(length);
      mover.Copy(c.input(n + i).data(), k * length, y, indices[k] * length,
                 length);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareStitch(const PrepareContext& p) {
  return Kernel{.run = [shape = p.output().shape()](const KernelContext& c) {
    return Stitch(c, shape);
  }};
}

}  // namespace
}  // namespace array

void AddArrayIndexingKernels(KernelRegistry& registry) {
  using array::ElementPlaces, array::TuplePlaces;
  registry.Add(ops::kGather, array::PrepareGather);
  registry.Add(ops::kGatherNd,
               array::PrepareGatherFrom<TuplePlaces, ops::GatherNdAttrs>);
  registry.Add(
      ops::kGatherElements,
      array::PrepareGatherFrom<ElementPlaces, ops::GatherElementsAttrs>);
  registry.Add(ops::kScatterNd,
               array::PrepareScatter<TuplePlaces, ops::ScatterNdAttrs>);
  registry.Add(ops::kScatterElements,
               array::PrepareScatter<ElementPlaces, ops::ScatterElementsAttrs>);
  registry.Add(ops::kPartition, array::PreparePartition);
  registry.Add(ops::kStitch, array::PrepareStitch);
}

}  // namespace sluice

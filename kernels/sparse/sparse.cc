#include "graph/ops/sparse/sparse.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "absl/strings/str_join.h"
#include "kernels/pacer.h"
#include "kernels/sparse/support.h"

namespace sluice {
namespace {

using Index = absl::Span<const int64_t>;

Index IndexAt(const Tensor& indices, int64_t entry) {
  return indices.values<int64_t>().subspan(entry * indices.dim(1),
                                           indices.dim(1));
}

// The number of places in a sparse tensor, which may be far more than a dense
// one can have.
absl::StatusOr<int64_t> CountPlaces(Index shape) {
  int64_t count = 1;
  for (const int64_t dim : shape) {
    if (dim < 0 || __builtin_mul_overflow(count, dim, &count)) {
      return Invalid("the shape cannot be [", absl::StrJoin(shape, ","), "]");
    }
  }
  return count;
}

// The row-major position of an index in a shape that CountPlaces accepts.
absl::StatusOr<int64_t> Place(Index index, Index shape) {
  int64_t place = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (index[axis] < 0 || index[axis] >= shape[axis]) {
      return Invalid("index [", absl::StrJoin(index, ","),
                     "] lies outside shape ", ShapeString(shape));
    }
    place = place * shape[axis] + index[axis];
  }
  return place;
}

absl::StatusOr<Kernel> PrepareToDense(const PrepareContext& p) {
  return Kernel{.run = [ordered = p.attrs<ops::SparseToDenseAttrs>().ordered](
                           const KernelContext& c) -> absl::Status {
    const Int64s indices(c.input(0));
    const Tensor& values = c.input(2);
    ASSIGN_OR_RETURN(const Shape shape, IntsOf(c.input(1)));
    RETURN_IF_ERROR(c.AllocateOutput(0, values.dtype(), shape));
    Repeat(c.input(3), c.output());
    const int64_t count = c.input(0).rank() == 0 ? 1 : c.input(0).dim(0);
    int64_t previous = -1;
    for (int64_t i = 0; i < count; ++i) {
      const Index index = indices.subspan(i * shape.size(), shape.size());
      ASSIGN_OR_RETURN(const int64_t place, Place(index, shape));
      if (ordered && place <= previous) {
        return Invalid("index ", ShapeString(index),
                       " is repeated or out of order");
      }
      previous = place;
      CopyRange(values, values.rank() == 0 ? 0 : i, c.output(), place, 1);
    }
    return absl::OkStatus();
  }};
}

absl::Status FillEmptyRows(const KernelContext& c) {
  const Tensor& indices = c.input(0);
  const Tensor& values = c.input(1);
  const int64_t rank = indices.dim(1);
  const int64_t rows = *c.input(2).data<int64_t>();
  ASSIGN_OR_RETURN(bool* empty, NewOutput<bool>(c, 2, {rows}));
  // First each row's number of entries, then where its next one goes.
  ASSIGN_OR_RETURN(Tensor scratch, c.Temporary(DType::kInt64, {rows}));
  auto* next = scratch.mutable_data<int64_t>();
  std::fill_n(next, rows, 0);
  for (int64_t i = 0; i < values.size(); ++i) {
    ASSIGN_OR_RETURN(const int64_t row, Place(IndexAt(indices, i), {rows}));
    ++next[row];
  }
  int64_t total = 0;
  for (int64_t row = 0; row < rows; ++row) {
    empty[row] = next[row] == 0;
    total += std::max<int64_t>(1, std::exchange(next[row], total));
  }
  ASSIGN_OR_RETURN(int64_t * filled, NewOutput<int64_t>(c, 0, {total, rank}));
  RETURN_IF_ERROR(c.AllocateOutput(1, values.dtype(), {total}));
  for (int64_t i = 0; i < values.size(); ++i) {
    const int64_t to = next[IndexAt(indices, i)[0]]++;
    std::ranges::copy(IndexAt(indices, i), filled + to * rank);
    CopyRange(values, i, c.output(1), to, 1);
    c.output(3).mutable_data<int64_t>()[i] = to;
  }
  for (int64_t row = 0; row < rows; ++row) {
    if (!empty[row]) continue;
    std::fill_n(filled + next[row] * rank, rank, 0);
    filled[next[row] * rank] = row;
    CopyRange(c.input(3), 0, c.output(1), next[row], 1);
  }
  return absl::OkStatus();
}

absl::Status Reshape(const KernelContext& c) {
  const Index from = c.input(1).values<int64_t>();
  const Index wanted = c.input(2).values<int64_t>();
  const absl::Span<int64_t> to(c.output(1).mutable_data<int64_t>(),
                               wanted.size());
  std::ranges::copy(wanted, to.begin());
  auto* const open = std::ranges::find(to, -1);
  if (open != to.end()) *open = 1;
  ASSIGN_OR_RETURN(const int64_t places, CountPlaces(from));
  ASSIGN_OR_RETURN(int64_t new_places, CountPlaces(to));
  if (open != to.end() && new_places > 0) {
    *open = places / new_places;
    new_places *= *open;
  }
  if (new_places != places) {
    return Invalid("cannot reshape ", ShapeString(from), " to ",
                   ShapeString(wanted));
  }

  if (std::ranges::equal(from, to)) return c.SetOutput(0, c.input(0));
  for (int64_t i = 0; i < c.input(0).dim(0); ++i) {
    if (places == 0) return Invalid("an empty tensor cannot have entries");
    ASSIGN_OR_RETURN(int64_t place, Place(IndexAt(c.input(0), i), from));
    int64_t* index = c.output().mutable_data<int64_t>() + i * to.size();
    for (int64_t axis = std::ssize(to) - 1; axis >= 0; --axis) {
      index[axis] = place % to[axis];
      place /= to[axis];
    }
  }
  return absl::OkStatus();
}

absl::Status Order(const KernelContext& c) {
  const absl::Span<int64_t> order(c.output().mutable_data<int64_t>(),
                                  c.output().size());
  std::iota(order.begin(), order.end(), 0);
  Pacer pacer(c);
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
    pacer.Spend(10);
    return IndexAt(c.input(0), a) < IndexAt(c.input(0), b);
  });
  return absl::OkStatus();
}

absl::Status Slice(const KernelContext& c) {
  const Index shape = c.input(1).values<int64_t>();
  const Index start = c.input(2).values<int64_t>();
  const Index size = c.input(3).values<int64_t>();
  const int64_t rank = std::ssize(shape);
  auto* new_shape = c.output(1).mutable_data<int64_t>();
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (std::min({shape[axis], start[axis], size[axis]}) < 0) {
      return Invalid("the shape, start and size cannot be negative");
    }
    new_shape[axis] =
        std::clamp<int64_t>(shape[axis] - start[axis], 0, size[axis]);
  }
  std::vector<int64_t> kept;
  for (int64_t i = 0; i < c.input(0).dim(0); ++i) {
    const Index index = IndexAt(c.input(0), i);
    bool inside = true;
    for (int64_t axis = 0; inside && axis < rank; ++axis) {
      inside =
          index[axis] >= start[axis] && index[axis] - start[axis] < size[axis];
    }
    if (inside) kept.push_back(i);
  }
  ASSIGN_OR_RETURN(int64_t * out,
                   NewOutput<int64_t>(c, 0, {std::ssize(kept), rank}));
  for (const int64_t i : kept) {
    out =
        std::ranges::transform(IndexAt(c.input(0), i), start, out, std::minus())
            .out;
  }
  return SetIntegers(c, 2, DType::kInt64, kept);
}

template <typename T>
absl::Status EmbeddingBag(const KernelContext& c, ops::Combiner combiner) {
  const Tensor& table = c.input(0);
  const Int64s rows(c.input(1));
  const Int64s ids(c.input(2));
  const int64_t last = ids.empty() ? -1 : ids.back();
  if (!std::ranges::is_sorted(ids) || last == INT64_MAX ||
      (!ids.empty() && ids[0] < 0)) {
    return Invalid("the segment ids must ascend and cannot be negative");
  }
  Shape shape = table.shape();
  shape[0] = c.num_inputs() > 3 ? IntAt(c.input(3), 0) : last + 1;
  if (last >= shape[0]) return Invalid("there is no segment ", last);
  ASSIGN_OR_RETURN(T * out, NewOutput<T>(c, 0, shape));
  std::fill_n(out, c.output().size(), 0);
  const int64_t width = NumElements(absl::MakeSpan(shape).subspan(1));
  int64_t count = 0;
  Pacer pacer(c);
  for (size_t i = 0; i < ids.size(); ++i) {
    pacer.Spend(10 + width);
    if (rows[i] < 0 || rows[i] >= table.dim(0)) {
      return Invalid("row ", rows[i], " is not in [0, ", table.dim(0), ")");
    }
    T* sum = out + ids[i] * width;
    const T* row = table.data<T>() + rows[i] * width;
    for (int64_t j = 0; j < width; ++j) sum[j] += row[j];
    ++count;
    if (i + 1 < ids.size() && ids[i + 1] == ids[i]) continue;
    if (combiner != ops::Combiner::kSum) {
      const T divisor =
          combiner == ops::Combiner::kMean ? count : std::sqrt(count);
      for (int64_t j = 0; j < width; ++j) sum[j] /= divisor;
    }
    count = 0;
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareEmbeddingBag(const PrepareContext& p) {
  const DType dtype = p.input(0).dtype;
  if (!IsFloat(dtype)) return p.UnsupportedDType(dtype);
  return Kernel{.run = [run = dtype == DType::kFloat64 ? EmbeddingBag<double>
                                                       : EmbeddingBag<float>,
                        combiner = p.attrs<ops::EmbeddingBagAttrs>().combiner](
                           const KernelContext& c) { return run(c, combiner); },
                // The default would count the whole table.
                .cost_ns = 100 + 20.0 * p.input(1).size()};
}

}  // namespace

void AddSparseKernels(KernelRegistry& registry) {
  registry.Add(ops::kSparseToDense, PrepareToDense);
  registry.Add(ops::kSparseFillEmptyRows, Plain<FillEmptyRows>);
  registry.Add(ops::kSparseReshape, Plain<Reshape>);
  registry.Add(ops::kSparseOrder, Plain<Order>);
  registry.Add(ops::kSparseSlice, Plain<Slice>);
  registry.Add(ops::kEmbeddingBag, PrepareEmbeddingBag);
}

}  // namespace sluice

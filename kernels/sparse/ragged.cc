#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>
#include <string>
#include <type_traits>
#include <vector>

#include "graph/base/limits.h"
#include "graph/ops/sparse/sparse.h"
#include "graph/tensor/dtype_dispatch.h"
#include "kernels/hashes.h"
#include "kernels/pacer.h"
#include "kernels/sparse/support.h"

namespace sluice {
namespace {

// The splits of a ragged tensor, outermost first.
class Levels {
 public:
  // They are the inputs from `first` on.
  absl::Status Read(const KernelContext& c, int first, int64_t values) {
    for (int i = c.num_inputs() - 1; i >= first; --i) {
      RETURN_IF_ERROR(CheckSplits(splits_.emplace_front(c.input(i)), values));
      values = std::ssize(splits_.front()) - 1;
    }
    return absl::OkStatus();
  }

  // The smallest dense shape that holds the tensor.
  Shape Bounds() const {
    Shape bounds = {std::ssize(splits_[0]) - 1};
    for (const Int64s& splits : splits_) {
      int64_t& widest = bounds.emplace_back(0);
      for (size_t i = 1; i < splits.size(); ++i) {
        widest = std::max(widest, splits[i] - splits[i - 1]);
      }
    }
    return bounds;
  }

  // Calls visit(the index of an innermost row, its first value, its length) for
  // the part of the tensor that lies within `bounds`.
  using Visit = absl::FunctionRef<void(const Shape&, int64_t, int64_t)>;
  void ForEachRow(const Shape& bounds, Visit visit) const {
    Shape index;
    Descend(bounds, 0, std::ssize(splits_[0]) - 1, index, visit);
  }

 private:
  void Descend(const Shape& bounds, int64_t first, int64_t count, Shape& index,
               Visit visit) const {
    const size_t depth = index.size();
    count = std::min(count, bounds[depth]);
    if (depth == splits_.size()) return visit(index, first, count);
    const int64_t* splits = splits_[depth].data() + first;
    for (int64_t i = 0; i < count; ++i) {
      index.push_back(i);
      Descend(bounds, splits[i], splits[i + 1] - splits[i], index, visit);
      index.pop_back();
    }
  }

  std::deque<Int64s> splits_;
};

absl::Status Indices(const KernelContext& c) {
  Levels levels;
  RETURN_IF_ERROR(levels.Read(c, 0, INT64_MAX));
  const Shape bounds = levels.Bounds();
  int64_t total = 0;
  levels.ForEachRow(bounds,
                    [&](const Shape&, int64_t, int64_t n) { total += n; });
  ASSIGN_OR_RETURN(int64_t * out,
                   NewOutput<int64_t>(c, 0, {total, std::ssize(bounds)}));
  levels.ForEachRow(bounds, [&](const Shape& row, int64_t, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      out = std::ranges::copy(row, out).out;
      *out++ = i;
    }
  });
  return SetIntegers(c, 1, DType::kInt64, bounds);
}

absl::StatusOr<Kernel> PrepareToDense(const PrepareContext& p) {
  return Kernel{.run = [known = p.output().shape()](const KernelContext& c) {
    const Tensor& values = c.input(0);
    const Tensor& fallback = c.input(1);
    const int64_t item = NumElements(absl::MakeSpan(values.shape()).subspan(1));
    if (fallback.size() != 1 && fallback.size() != item) {
      return Invalid("cannot pad ", values.TypeString(), " with ",
                     fallback.TypeString());
    }
    Levels levels;
    RETURN_IF_ERROR(levels.Read(c, 3, values.dim(0)));
    const Shape bounds = levels.Bounds();
    Shape shape = known;
    for (size_t axis = 0; axis < bounds.size(); ++axis) {
      if (shape[axis] == kUnknownDim) shape[axis] = bounds[axis];
    }
    RETURN_IF_ERROR(c.AllocateOutput(0, values.dtype(), shape));
    Repeat(fallback, c.output());
    levels.ForEachRow(shape, [&](const Shape& row, int64_t first, int64_t n) {
      int64_t place = 0;
      for (size_t axis = 0; axis < row.size(); ++axis) {
        place = (place + row[axis]) * shape[axis + 1];
      }
      CopyRange(values, first * item, c.output(), place * item, n * item);
    });
    return absl::OkStatus();
  }};
}

// The number of steps from `start` short of `limit`, at most beyond the limit
// for a tensor.
template <typename T>
int64_t CountSteps(T start, T limit, T delta) {
  if (!(delta > 0 ? start < limit : start > limit)) return 0;
  if constexpr (std::is_integral_v<T>) {
    const uint64_t span =
        static_cast<uint64_t>(std::max(start, limit)) - std::min(start, limit);
    const uint64_t step = delta > 0 ? delta : -static_cast<uint64_t>(delta);
    return std::min<uint64_t>((span - 1) / step + 1, kMaxTensorBytes);
  } else {
    return std::fmin(std::ceil(std::abs((limit - start) / delta)),
                     kMaxTensorBytes);
  }
}

template <typename T>
absl::Status Range(const KernelContext& c, DType splits_dtype) {
  int64_t rows = 1;
  for (int i = 0; i < 3; ++i) {
    if (c.input(i).rank() == 1) rows = c.input(i).size();
  }
  const auto at = [&](int i, int64_t row) {
    return c.input(i).data<T>()[c.input(i).rank() == 1 ? row : 0];
  };
  std::vector<int64_t> splits = {0};
  for (int64_t r = 0; r < rows && splits.back() <= kMaxTensorBytes; ++r) {
    if (at(2, r) == 0) return Invalid("a step cannot be 0");
    splits.push_back(splits.back() + CountSteps(at(0, r), at(1, r), at(2, r)));
  }
  ASSIGN_OR_RETURN(T * out, NewOutput<T>(c, 1, {splits.back()}));
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t i = splits[r]; i < splits[r + 1]; ++i) {
      out[i] = i == splits[r] ? at(0, r) : out[i - 1] + at(2, r);
    }
  }
  return SetIntegers(c, 0, splits_dtype, splits);
}

absl::StatusOr<Kernel> PrepareRange(const PrepareContext& p) {
  absl::StatusOr<Kernel> kernel = p.UnsupportedDType(p.input(0).dtype);
  Dispatch(kFloatTypes + TypeList<int32_t, int64_t>(), p.input(0).dtype,
           [&]<typename T>() {
             kernel = Kernel{
                 .run = [dtype = p.output().dtype](const KernelContext& c) {
                   return Range<T>(c, dtype);
                 }};
           });
  return kernel;
}

absl::Status Select(const KernelContext& c) {
  const Int64s splits(c.input(0));
  const Int64s rows(c.input(1));
  RETURN_IF_ERROR(CheckSplits(splits, kMaxTensorBytes));
  std::vector<int64_t> selected = {0};
  for (const int64_t row : rows) {
    if (row < 0 || row >= std::ssize(splits) - 1) {
      return Invalid("row ", row, " is not in [0, ", splits.size() - 1, ")");
    }
    selected.push_back(selected.back() + splits[row + 1] - splits[row]);
    if (selected.back() > kMaxTensorBytes) break;  // refused below
  }
  ASSIGN_OR_RETURN(int64_t * out, NewOutput<int64_t>(c, 1, {selected.back()}));
  for (size_t i = 0; i < rows.size(); ++i) {
    std::iota(out + selected[i], out + selected[i + 1], splits[rows[i]]);
  }
  return SetIntegers(c, 0, c.input(0).dtype(), selected);
}

class Cross {
 public:
  explicit Cross(const ops::RaggedCrossAttrs& attrs)
      : hashed_(attrs.hashed),
        key_(attrs.key),
        buckets_(attrs.buckets > 0 ? attrs.buckets : INT64_MAX),
        separator_(attrs.separator) {}

  absl::Status operator()(const KernelContext& c) const {
    const int64_t rows = c.output(1).size() - 1;
    auto* splits = c.output(1).mutable_data<int64_t>();
    RETURN_IF_ERROR(Count(c, rows, splits));
    RETURN_IF_ERROR(c.AllocateOutput(
        0, hashed_ ? DType::kInt64 : DType::kString, {splits[rows]}));
    if (hashed_) {
      std::fill_n(c.output().mutable_data<int64_t>(), splits[rows], key_);
    }
    // How many results in a row share the values of the features so far.
    std::vector<int64_t> runs(rows);
    for (int64_t r = 0; r < rows; ++r) runs[r] = splits[r + 1] - splits[r];
    Pacer pacer(c);
    for (int k = 0; k < c.num_inputs(); k += 2) {
      const Int64s own(c.input(k + 1));
      for (int64_t r = 0; r < rows; ++r) {
        if (runs[r] == 0) continue;
        const int64_t count = own[r + 1] - own[r];
        runs[r] /= count;
        for (int64_t i = 0; i < splits[r + 1] - splits[r]; ++i) {
          pacer.Spend(20);
          Extend(c.input(k), own[r] + i / runs[r] % count, k == 0, c.output(),
                 splits[r] + i);
        }
      }
    }
    for (int64_t i = 0; hashed_ && i < splits[rows]; ++i) {
      c.output().mutable_data<uint64_t>()[i] %= buckets_;
    }
    return absl::OkStatus();
  }

 private:
  static absl::Status Count(const KernelContext& c, int64_t rows,
                            int64_t* splits) {
    splits[0] = 0;
    std::fill_n(splits + 1, rows, 1);
    bool overflow = false;
    for (int k = 0; k < c.num_inputs(); k += 2) {
      const Int64s own(c.input(k + 1));
      RETURN_IF_ERROR(CheckSplits(own, c.input(k).size()));
      for (int64_t r = 1; r <= rows; ++r) {
        overflow |=
            __builtin_mul_overflow(splits[r], own[r] - own[r - 1], splits + r);
      }
    }
    for (int64_t r = 1; r <= rows; ++r) {
      overflow |= __builtin_add_overflow(splits[r], splits[r - 1], splits + r);
    }
    return overflow ? Invalid("there are too many crosses") : absl::OkStatus();
  }

  // Adds values[from] to results[to].
  void Extend(const Tensor& values, int64_t from, bool first, Tensor& results,
              int64_t to) const {
    const std::string* text = values.dtype() == DType::kString
                                  ? values.data<std::string>() + from
                                  : nullptr;
    if (hashed_) {
      uint64_t& hash = results.mutable_data<uint64_t>()[to];
      hash = CombineFingerprints(
          hash, text ? Fingerprint(*text) : IntAt(values, from));
      return;
    }
    std::string& joined = results.mutable_data<std::string>()[to];
    if (!first) joined += separator_;
    joined += text ? *text : absl::StrCat(IntAt(values, from));
  }

  bool hashed_;
  int64_t key_;
  uint64_t buckets_;
  std::string separator_;
};

absl::StatusOr<Kernel> PrepareCross(const PrepareContext& p) {
  return Kernel{.run = Cross(p.attrs<ops::RaggedCrossAttrs>())};
}

}  // namespace

void AddSparseRaggedKernels(KernelRegistry& registry) {
  registry.Add(ops::kRaggedIndices, Plain<Indices>);
  registry.Add(ops::kRaggedToDense, PrepareToDense);
  registry.Add(ops::kRaggedRange, PrepareRange);
  registry.Add(ops::kRaggedSelect, Plain<Select>);
  registry.Add(ops::kRaggedCross, PrepareCross);
}

}  // namespace sluice

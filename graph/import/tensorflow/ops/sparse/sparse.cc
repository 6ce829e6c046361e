// Ops on sparse and ragged tensors.

#include "graph/ops/sparse/sparse.h"

#include <algorithm>
#include <string>

#include "graph/base/limits.h"
#include "graph/core_ops.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"

namespace sluice::tensorflow {
namespace {

// Shorthand for the index arithmetic that these lowerings add, in int64.
class Indexing {
 public:
  explicit Indexing(const NodeContext& c) : c_(c) {}

  Output Int(int64_t value) const { return c_.builder().Int(value); }
  Output Ints(const Shape& values) const { return c_.builder().Ints(values); }
  Output Cast(Output x, DType dtype = DType::kInt64) const {
    if (c_.builder().dtype(x) == dtype) return x;
    return c_.Add(ops::kCast, {x}, {{"dtype", dtype}});
  }
  Output Flat(Output x) const { return c_.Add(ops::kReshape, {x, Ints({-1})}); }
  Output Gather(Output x, Output indices, int axis = 0) const {
    return c_.Add(ops::kGather, {x, indices}, {{"axis", axis}});
  }
  Output At(Output x, int64_t index, int axis = 0) const {
    return Gather(x, Int(index), axis);
  }
  Output Dim(Output x, int axis) const {
    return At(c_.Add(ops::kShape, {x}), axis);
  }
  Output Plus(Output x, int64_t n) const {
    return c_.Add(ops::kAdd, {x, Int(n)});
  }
  Output Iota(Output count) const {
    return c_.Add(ops::kRange, {Int(0), count, Int(1)});
  }

  // The splits of `rows` rows, from each value's row, in order.
  Output SplitsFromIds(Output ids, Output rows) const {
    return c_.Add(ops::kSearchSorted, {Cast(ids), Iota(Plus(Cast(rows), 1))});
  }
  Output SplitsOfSparse(Output indices, Output shape) const {
    return SplitsFromIds(At(indices, 0, 1), At(shape, 0));
  }
  Output SplitsOfMatrix(Output x) const {
    return c_.Add(ops::kMul, {Iota(Plus(Dim(x, 0), 1)), Dim(x, 1)});
  }

 private:
  const NodeContext& c_;
};

absl::Status LowerSparseToDense(NodeContext& c) {
  return c.Emit(ops::kSparseToDense, c.inputs(),
                {{"ordered", c.Bool("validate_indices", true)}});
}

Outputs Reordered(const NodeContext& c, Output indices, Output values) {
  const Indexing x(c);
  const Output order = c.Add(ops::kSparseOrder, {indices});
  return {x.Gather(indices, order), x.Gather(values, order)};
}

absl::Status LowerSparseSlice(NodeContext& c) {
  const Output part = c.Add(ops::kSparseSlice,
                            {c.input(0), c.input(2), c.input(3), c.input(4)});
  return c.SetOutputs({part, Indexing(c).Gather(c.input(1), part.WithPort(2)),
                       part.WithPort(1)});
}

absl::Status LowerSparseConcat(NodeContext& c) {
  const Indexing x(c);
  const int count = c.num_inputs() / 3;
  ASSIGN_OR_RETURN(Outputs indices, c.InputRange(0, count));
  ASSIGN_OR_RETURN(const Outputs values, c.InputRange(count, count));
  const Output first = c.input(2 * count);
  const Output along =
      c.Add(ops::kOneHot,
            {x.Int(c.Int("concat_dim")), x.Dim(first, 0), x.Int(1), x.Int(0)},
            {{"negative", true}});
  Output offset = c.Add(ops::kMul, {first, along});
  const Output across = c.Add(ops::kSub, {first, offset});
  for (int i = 1; i < count; ++i) {
    const Output shape = c.input(2 * count + i);
    const Output extent = c.Add(ops::kMul, {shape, along});
    c.Add(ops::kAssert,
          {c.Add(ops::kEqual, {shape, c.Add(ops::kAdd, {across, extent})}),
           first, shape},
          {{"message", absl::string_view("cannot join the shapes")}});
    indices[i] = c.Add(ops::kAdd, {indices[i], offset});
    offset = c.Add(ops::kAdd, {offset, extent});
  }
  const Output all_indices = c.Add(ops::kConcat, indices);
  Outputs outputs = Reordered(c, all_indices, c.Add(ops::kConcat, values));
  outputs.push_back(c.Add(ops::kAdd, {across, offset}));
  return c.SetOutputs(outputs);
}

absl::Status LowerSparseMatMul(NodeContext& c) {
  const Indexing x(c);
  const int row_axis = c.Bool("adjoint_a");
  if (IsComplex(c.dtype(1))) return Unsupported("complex numbers");
  const Output dense =
      c.Bool("adjoint_b") ? c.Add(ops::kTranspose, {c.input(3)}) : c.input(3);
  const Output terms =
      c.Add(ops::kMul, {x.Gather(dense, x.At(c.input(0), 1 - row_axis, 1)),
                        c.Add(ops::kExpandDims, {c.input(1), x.Int(1)})});
  return c.Emit(ops::kSegmentSum, {terms, x.At(c.input(0), row_axis, 1),
                                   x.At(c.input(2), row_axis)});
}

absl::Status LowerSparseDenseAdd(NodeContext& c) {
  const Output shape = c.Add(ops::kShape, {c.input(3)});
  c.Add(ops::kAssert,
        {c.Add(ops::kEqual, {Indexing(c).Cast(c.input(2)), shape})},
        {{"message", "the two shapes differ"}});
  return c.Emit(ops::kScatterNd, {c.input(3), c.input(0), c.input(1)},
                {{"mode", ops::ScatterMode::kAdd}});
}

// Counts each value in its row, giving [rows, size].
Output CountByRow(const NodeContext& c, Output row_ids, Output rows,
                  Output given_values, Output given_size, Output weights) {
  const Indexing x(c);
  const Output values = x.Cast(given_values);
  const Output size = x.Cast(given_size);
  const Output places = c.Add(ops::kMul, {rows, size});
  const Output start = c.Add(ops::kMul, {row_ids, size});
  // Bincount leaves out what is too large, and refuses what is negative.
  Output place = c.Add(ops::kAdd, {start, values});
  place =
      c.Add(ops::kSelect, {c.Add(ops::kLess, {values, size}), place, places});
  place = c.Add(ops::kSelect,
                {c.Add(ops::kLess, {values, x.Int(0)}), values, place});
  const Output counts = c.Add(ops::kBincount, {place, places, weights},
                              {{"binary", c.Bool("binary_output")}});
  return c.Add(ops::kReshape, {counts, c.Add(ops::kStack, {rows, size})});
}

absl::Status LowerRaggedBincount(NodeContext& c) {
  const Indexing x(c);
  const Output ids = x.At(c.Add(ops::kRaggedIndices, {c.input(0)}), 0, 1);
  const Output rows = x.Plus(x.Dim(c.input(0), 0), -1);
  return c.SetOutput(
      CountByRow(c, ids, rows, c.input(1), c.input(2), c.input(3)));
}

// The tensor has rank 1 or 2; sums and products over all axes but the last
// serve both.
absl::Status LowerSparseBincount(NodeContext& c) {
  const Indexing x(c);
  const auto but_last = [&](Output of) {
    return c.Add(ops::kSlice, {of, x.Ints({0}), x.Ints({-1}), x.Ints({-1})});
  };
  const Output outer = but_last(c.input(2));
  const Output ids = c.Add(ops::kReduceSum, {but_last(c.input(0)), x.Int(1)});
  const Output counts = CountByRow(c, ids, c.Add(ops::kReduceProd, {outer}),
                                   c.input(1), c.input(3), c.input(4));
  const Output shape = c.Add(ops::kConcat, {outer, x.Flat(x.Cast(c.input(3)))});
  return c.Emit(ops::kReshape, {counts, shape});
}

Lowering EmbeddingBag(ops::Combiner combiner) {
  return Direct(ops::kEmbeddingBag, {{"combiner", combiner}});
}

// Crosses ragged features, into the dtype of attr `type`.
Output Cross(const NodeContext& c, const Outputs& inputs, const char* type,
             absl::string_view separator) {
  c.Ignore({"hashed_output"});  // TensorFlow too goes by the dtype
  return c.Add(ops::kRaggedCross, inputs,
               {{"hashed", c.Type(type) == DType::kInt64},
                {"buckets", c.Int("num_buckets")},
                {"key", c.Int("hash_key")},
                {"separator", separator}});
}

// Inputs: the indices, values and shapes of the sparse features, the dense
// features and, in the second version, the separator.
absl::Status LowerSparseCross(NodeContext& c) {
  const Indexing x(c);
  const int64_t sparse = std::ssize(c.Types("sparse_types"));
  const int64_t dense = std::ssize(c.Types("dense_types"));
  Outputs inputs;
  for (int64_t i = 0; i < sparse; ++i) {
    inputs.push_back(c.input(sparse + i));
    inputs.push_back(x.SplitsOfSparse(c.input(i), c.input(2 * sparse + i)));
  }
  for (int64_t i = 3 * sparse; i < 3 * sparse + dense; ++i) {
    inputs.insert(inputs.end(),
                  {x.Flat(c.input(i)), x.SplitsOfMatrix(c.input(i))});
  }
  std::string separator = "_X_";
  if (c.op() == "SparseCrossV2") {
    const Tensor* given = c.value(3 * sparse + dense);
    if (given == nullptr || given->values<std::string>().size() != 1) {
      return Unsupported("a separator that is not one constant string");
    }
    separator = *given->data<std::string>();
  }
  c.Ignore({"internal_type"});  // it selects among equal kernels
  const Output values = Cross(c, inputs, "out_type", separator);
  const Output indices = c.Add(ops::kRaggedIndices, {values.WithPort(1)});
  return c.SetOutputs({indices, values, indices.WithPort(1)});
}

// Inputs: the values and splits of the ragged features, then as SparseCross.
absl::Status LowerRaggedCross(NodeContext& c) {
  const Indexing x(c);
  const std::string order = c.String("input_order");
  const int64_t ragged = std::ranges::count(order, 'R');
  const int64_t sparse = std::ranges::count(order, 'S');
  int64_t r = 0;
  int64_t s = 2 * ragged;
  int64_t d = s + 3 * sparse;
  Outputs inputs;
  for (const char kind : order) {
    if (kind == 'R') {
      inputs.insert(inputs.end(), {c.input(r), c.input(ragged + r)});
      ++r;
    } else if (kind == 'S') {
      inputs.push_back(c.input(sparse + s));
      inputs.push_back(x.SplitsOfSparse(c.input(s), c.input(2 * sparse + s)));
      ++s;
    } else {
      inputs.insert(inputs.end(),
                    {x.Flat(c.input(d)), x.SplitsOfMatrix(c.input(d))});
      ++d;
    }
  }
  // They describe the inputs.
  c.Ignore({"Nsparse", "ragged_values_types", "ragged_splits_types",
            "sparse_values_types", "dense_types"});
  const Output values = Cross(c, inputs, "out_values_type", "_X_");
  return c.SetOutputs(
      {values, x.Cast(values.WithPort(1), c.Type("out_row_splits_type"))});
}

absl::Status LowerRaggedToDense(NodeContext& c) {
  const Indexing x(c);
  c.Ignore({"num_row_partition_tensors"});  // one for each type
  Outputs inputs = {c.input(1), c.input(2), c.input(0)};
  int i = 3;
  std::string previous;
  for (const std::string& kind : c.Strings("row_partition_types")) {
    if (kind == "ROW_SPLITS") {
      inputs.push_back(c.input(i));
    } else if (kind == "VALUE_ROWIDS" && !previous.empty()) {
      const Output outer = c.input(i - 1);
      const Output rows = previous == "FIRST_DIM_SIZE" ? outer
                          : previous == "VALUE_ROWIDS"
                              ? x.Dim(outer, 0)
                              : c.Add(ops::kReduceMax, {outer});
      inputs.push_back(x.SplitsFromIds(c.input(i), rows));
    } else if (kind == "FIRST_DIM_SIZE") {
      c.IgnoreInputs(i);  // row splits tell as much, and row ids read it
    } else {
      return Unsupported("partition type ", kind);
    }
    previous = kind;
    ++i;
  }
  return c.Emit(ops::kRaggedToDense, inputs);
}

// Each element of the values has the position of its row, and then its own in
// the further axes, if there are any.
absl::Status LowerRaggedToSparse(NodeContext& c) {
  const Indexing x(c);
  c.Ignore({"RAGGED_RANK"});  // the number of splits
  const Output values = c.input(c.num_inputs() - 1);
  ASSIGN_OR_RETURN(const Outputs splits, c.InputRange(0, c.num_inputs() - 1));
  const Output rows = c.Add(ops::kRaggedIndices, splits);
  if (c.builder().info(values).rank() == 1) {
    return c.SetOutputs({rows, values, rows.WithPort(1)});
  }
  const Output shape = c.Add(ops::kShape, {values});
  const Output everywhere =
      c.Add(ops::kNonZero,
            {c.Add(ops::kFill, {shape, c.builder().Scalar(DType::kBool, 1)})});
  const auto but_first = [&](Output of) {
    return c.Add(ops::kSlice,
                 {of, x.Ints({1}), x.Ints({kMaxRank}), x.Ints({-1})});
  };
  return c.SetOutputs(
      {c.Add(ops::kConcat,
             {x.Gather(rows, x.At(everywhere, 0, 1)), but_first(everywhere)},
             {{"axis", 1}}),
       x.Flat(values),
       c.Add(ops::kConcat, {rows.WithPort(1), but_first(shape)})});
}

absl::Status LowerRaggedRange(NodeContext& c) {
  return c.Emit(ops::kRaggedRange, c.inputs(),
                {{"dtype", c.Type("Tsplits", DType::kInt64)}});
}

absl::Status LowerRaggedGather(NodeContext& c) {
  const Indexing x(c);
  c.Ignore({"PARAMS_RAGGED_RANK"});  // the number of splits
  const int levels = c.num_inputs() - 2;
  const Output indices = c.input(levels + 1);
  Outputs outputs;
  Output rows = x.Dim(indices, 0);
  const int64_t all_levels =
      std::clamp<int64_t>(c.Int("OUTPUT_RAGGED_RANK"), 0, kMaxRank);
  for (int axis = 1; axis <= all_levels - levels; ++axis) {
    const Output width = x.Dim(indices, axis);
    const Output splits = c.Add(ops::kMul, {x.Iota(x.Plus(rows, 1)), width});
    outputs.push_back(x.Cast(splits, c.dtype(0)));
    rows = c.Add(ops::kMul, {rows, width});
  }
  Output items = x.Flat(indices);
  for (int level = 0; level < levels; ++level) {
    outputs.push_back(c.Add(ops::kRaggedSelect, {c.input(level), items}));
    items = outputs.back().WithPort(1);
  }
  outputs.push_back(x.Gather(c.input(levels), items));
  return c.SetOutputs(outputs);
}

absl::Status LowerRaggedFillEmptyRows(NodeContext& c) {
  const Indexing x(c);
  const Output indices = c.Add(ops::kExpandDims, {c.input(0), x.Int(1)});
  const Output filled =
      c.Add(ops::kSparseFillEmptyRows,
            {indices, c.input(1), x.Flat(c.input(2)), c.input(3)});
  return c.SetOutputs({x.Flat(filled), filled.WithPort(1), filled.WithPort(2),
                       filled.WithPort(3)});
}

}  // namespace

void AddSparseLowerings(LoweringTable& table) {
  constexpr absl::string_view kSparse =
      "output_indices output_values output_shape";
  table.Add("SparseBincount", LowerSparseBincount);
  table.Add("SparseConcat", LowerSparseConcat, kSparse);
  table.Add("SparseCross", LowerSparseCross, kSparse);
  table.Add("SparseCrossV2", LowerSparseCross, kSparse);
  table.Add(
      "SparseFillEmptyRows", Direct(ops::kSparseFillEmptyRows),
      "output_indices output_values empty_row_indicator reverse_index_map");
  table.Add(
      "SparseReorder",
      [](NodeContext& c) {
        c.IgnoreInputs(2);  // the order does not depend on the shape
        return c.SetOutputs(Reordered(c, c.input(0), c.input(1)));
      },
      kSparse);
  table.Add("SparseReshape", Direct(ops::kSparseReshape),
            "output_indices output_shape");
  for (const char* suffix : {"", "WithNumSegments"}) {
    using enum ops::Combiner;
    table.Add(absl::StrCat("SparseSegmentSum", suffix), EmbeddingBag(kSum));
    table.Add(absl::StrCat("SparseSegmentMean", suffix), EmbeddingBag(kMean));
    table.Add(absl::StrCat("SparseSegmentSqrtN", suffix), EmbeddingBag(kSqrtN));
  }
  table.Add("SparseSlice", LowerSparseSlice, kSparse);
  table.Add("SparseTensorDenseAdd", LowerSparseDenseAdd);
  table.Add("SparseTensorDenseMatMul", LowerSparseMatMul);
  table.Add("SparseToDense", LowerSparseToDense);

  table.Add("RaggedBincount", LowerRaggedBincount);
  table.Add("RaggedCross", LowerRaggedCross, "output_values output_row_splits");
  table.Add("RaggedFillEmptyRows", LowerRaggedFillEmptyRows,
            "output_value_rowids output_values empty_row_indicator "
            "reverse_index_map");
  table.Add("RaggedGather", LowerRaggedGather,
            "output_nested_splits*OUTPUT_RAGGED_RANK output_dense_values");
  table.Add("RaggedRange", LowerRaggedRange,
            "rt_nested_splits rt_dense_values");
  table.Add("RaggedTensorToSparse", LowerRaggedToSparse,
            "sparse_indices sparse_values sparse_dense_shape");
  table.Add("RaggedTensorToTensor", LowerRaggedToDense);
}

}  // namespace sluice::tensorflow

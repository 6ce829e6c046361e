// Ops on sparse and ragged tensors.

#include "graph/ops/sparse/sparse.h"

#include <algorithm>
#include <string>

#include "graph/base/limits.h"
#include "graph/import/expressions.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/array/array.h"
#include "graph/ops/control/assertion.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"

namespace sluice::tensorflow {
namespace {

Value AsIndex(Value x) { return Cast(x, DType::kInt64); }
Value Length(Value x, int axis) { return Pick(ShapeOf(x), axis); }

// The splits of `rows` rows, from each value's row, in order.
Value SplitsFromIds(Value ids, Value rows) {
  return Binary(ops::kSearchSorted, AsIndex(ids), Iota(AsIndex(rows) + 1));
}

Value SplitsOfSparse(Value indices, Value shape) {
  return SplitsFromIds(Pick(indices, 0, 1), Pick(shape, 0));
}

Value SplitsOfMatrix(Value x) { return Iota(Length(x, 0) + 1) * Length(x, 1); }

absl::Status LowerSparseToDense(NodeContext& n) {
  return n.Yield(
      n.Add(ops::kSparseToDense({.ordered = n.Bool("validate_indices", true)}),
            n.inputs()));
}

Outputs Reordered(Value indices, Value values) {
  const Value order = Unary(ops::kSparseOrder, indices);
  return {Gather(indices, order), Gather(values, order)};
}

absl::Status LowerSparseSlice(NodeContext& n) {
  const Value part = n.Add(ops::kSparseSlice,
                           {n.input(0), n.input(2), n.input(3), n.input(4)});
  return n.Yield(
      {part, Gather(n.input(1), part.WithPort(2)), part.WithPort(1)});
}

absl::Status LowerSparseConcat(NodeContext& n) {
  const int count = n.num_inputs() / 3;
  ASSIGN_OR_RETURN(Outputs indices, n.InputRange(0, count));
  ASSIGN_OR_RETURN(const Outputs values, n.InputRange(count, count));
  const Value first = n.input(2 * count);
  const Value along =
      n.Add(ops::kOneHot({.negative = true}),
            {n.IntLiteral(n.Int("concat_dim")), Length(first, 0),
             n.IntLiteral(1), n.IntLiteral(0)});
  Value offset = first * along;
  const Value across = first - offset;
  for (int i = 1; i < count; ++i) {
    const Value shape = n.input(2 * count + i);
    const Value extent = shape * along;
    n.Add(ops::kAssert({.message = "cannot join the shapes"}),
          {Binary(ops::kEqual, shape, across + extent), first, shape});
    indices[i] = n.Wrap(indices[i]) + offset;
    offset = offset + extent;
  }
  const Value all_indices = n.Add(ops::kConcat, indices);
  Outputs outputs = Reordered(all_indices, n.Add(ops::kConcat, values));
  outputs.push_back(across + offset);
  return n.Yield(outputs);
}

absl::Status LowerSparseMatMul(NodeContext& n) {
  const int row_axis = n.Bool("adjoint_a", false);
  if (IsComplex(n.dtype(1))) return Unsupported("dtype ", NameOf(n.dtype(1)));
  const Value dense = n.Bool("adjoint_b", false)
                          ? Unary(ops::kTranspose, n.input(3))
                          : n.input(3);
  const Value terms = Gather(dense, Pick(n.input(0), 1 - row_axis, 1)) *
                      ExpandDims(n.input(1), {1});
  return n.Yield(n.Add(ops::kSegmentSum, {terms, Pick(n.input(0), row_axis, 1),
                                          Pick(n.input(2), row_axis)}));
}

absl::Status LowerSparseDenseAdd(NodeContext& n) {
  const Value shape = ShapeOf(n.input(3));
  n.Add(ops::kAssert({.message = "the two shapes differ"}),
        {Binary(ops::kEqual, AsIndex(n.input(2)), shape)});
  return n.Yield(n.Add(ops::kScatterNd({.mode = ops::ScatterMode::kAdd}),
                       {n.input(3), n.input(0), n.input(1)}));
}

// Counts each value in its row, giving [rows, size].
Value CountByRow(NodeContext& n, Value row_ids, Value rows, Value given_values,
                 Value given_size, Value weights) {
  const Value values = AsIndex(given_values);
  const Value size = AsIndex(given_size);
  const Value places = rows * size;
  const Value start = row_ids * size;
  // Bincount leaves out what is too large, and refuses what is negative.
  Value place = start + values;
  place = Select(Binary(ops::kLess, values, size), place, places);
  place = Select(Binary(ops::kLess, values, n.IntLiteral(0)), values, place);
  const Value counts =
      n.Add(ops::kBincount({.binary = n.Bool("binary_output", false)}),
            {place, places, weights});
  return Reshape(counts, n.Add(ops::kStack, {rows, size}));
}

absl::Status LowerRaggedBincount(NodeContext& n) {
  const Value ids = Pick(n.Add(ops::kRaggedIndices, {n.input(0)}), 0, 1);
  const Value rows = Length(n.input(0), 0) - 1;
  return n.Yield(CountByRow(n, ids, rows, n.input(1), n.input(2), n.input(3)));
}

// The tensor has rank 1 or 2; sums and products over all axes but the last
// serve both.
absl::Status LowerSparseBincount(NodeContext& n) {
  const auto but_last = [](Value x) { return Slice(x, -1, 0, -1); };
  const Value outer = but_last(n.input(2));
  const Value ids =
      Binary(ops::kReduceSum, but_last(n.input(0)), n.IntLiteral(1));
  const Value counts = CountByRow(n, ids, Unary(ops::kReduceProd, outer),
                                  n.input(1), n.input(3), n.input(4));
  const Value shape = Concat({outer, AsVector(AsIndex(n.input(3)))});
  return n.Yield(Reshape(counts, shape));
}

Lowering EmbeddingBag(ops::Combiner combiner) {
  return Direct(ops::kEmbeddingBag({.combiner = combiner}));
}

// For a cross of ragged features into the dtype of attribute `type`.
ops::RaggedCrossAttrs Crossing(NodeContext& n, const char* type) {
  n.Ignore({"hashed_output"});  // TensorFlow too goes by the dtype
  return {.separator = "_X_",
          .hashed = n.Type(type) == DType::kInt64,
          .key = n.Int("hash_key"),
          .buckets = n.Int("num_buckets")};
}

// Inputs: the indices, values and shapes of the sparse features, the dense
// features and, in the second version, the separator.
absl::Status LowerSparseCross(NodeContext& n) {
  const int64_t sparse = std::ssize(n.Types("sparse_types"));
  const int64_t dense = std::ssize(n.Types("dense_types"));
  Outputs inputs;
  for (int64_t i = 0; i < sparse; ++i) {
    inputs.push_back(n.input(sparse + i));
    inputs.push_back(SplitsOfSparse(n.input(i), n.input(2 * sparse + i)));
  }
  for (int64_t i = 3 * sparse; i < 3 * sparse + dense; ++i) {
    inputs.insert(inputs.end(),
                  {AsVector(n.input(i)), SplitsOfMatrix(n.input(i))});
  }
  ops::RaggedCrossAttrs attrs;
  if (n.op() == "SparseCrossV2") {
    const Tensor* given = n.input(3 * sparse + dense).constant();
    if (given == nullptr || given->values<std::string>().size() != 1) {
      return Unsupported("a separator that is not one constant string");
    }
    attrs.separator = *given->data<std::string>();
  } else {
    n.Ignore({"internal_type"});  // it selects among equal kernels
    attrs = Crossing(n, "out_type");
  }
  const Value values = n.Add(ops::kRaggedCross(attrs), inputs);
  const Value indices = n.Add(ops::kRaggedIndices, {values.WithPort(1)});
  return n.Yield({indices, values, indices.WithPort(1)});
}

// Inputs: the values and splits of the ragged features, then as SparseCross.
absl::Status LowerRaggedCross(NodeContext& n) {
  const std::string order = n.String("input_order");
  const int64_t ragged = std::ranges::count(order, 'R');
  const int64_t sparse = std::ranges::count(order, 'S');
  int64_t r = 0;
  int64_t s = 2 * ragged;
  int64_t d = s + 3 * sparse;
  Outputs inputs;
  for (const char kind : order) {
    if (kind == 'R') {
      inputs.insert(inputs.end(), {n.input(r), n.input(ragged + r)});
      ++r;
    } else if (kind == 'S') {
      inputs.push_back(n.input(sparse + s));
      inputs.push_back(SplitsOfSparse(n.input(s), n.input(2 * sparse + s)));
      ++s;
    } else {
      inputs.insert(inputs.end(),
                    {AsVector(n.input(d)), SplitsOfMatrix(n.input(d))});
      ++d;
    }
  }
  // They describe the inputs.
  n.Ignore({"Nsparse", "ragged_values_types", "ragged_splits_types",
            "sparse_values_types", "dense_types"});
  const Value values =
      n.Add(ops::kRaggedCross(Crossing(n, "out_values_type")), inputs);
  return n.Yield(
      {values, Cast(values.WithPort(1), n.Type("out_row_splits_type"))});
}

absl::Status LowerRaggedToDense(NodeContext& n) {
  n.Ignore({"num_row_partition_tensors"});  // one for each type
  Outputs inputs = {n.input(1), n.input(2), n.input(0)};
  int i = 3;
  std::string previous;
  for (const std::string& kind : n.Strings("row_partition_types")) {
    if (kind == "ROW_SPLITS") {
      inputs.push_back(n.input(i));
    } else if (kind == "VALUE_ROWIDS" && !previous.empty()) {
      const Value outer = n.input(i - 1);
      const Value rows = previous == "FIRST_DIM_SIZE" ? outer
                         : previous == "VALUE_ROWIDS"
                             ? Length(outer, 0)
                             : Unary(ops::kReduceMax, outer);
      inputs.push_back(SplitsFromIds(n.input(i), rows));
    } else if (kind == "FIRST_DIM_SIZE") {
      n.IgnoreInput(i);  // row splits tell as much, and row ids read it
    } else {
      return Unsupported("partition type ", kind);
    }
    previous = kind;
    ++i;
  }
  return n.Yield(n.Add(ops::kRaggedToDense, inputs));
}

// Each element of the values has the position of its row, and then its own in
// the further axes, if there are any.
absl::Status LowerRaggedToSparse(NodeContext& n) {
  n.Ignore({"RAGGED_RANK"});  // the number of splits
  const Value values = n.input(n.num_inputs() - 1);
  ASSIGN_OR_RETURN(const Outputs splits, n.InputRange(0, n.num_inputs() - 1));
  const Value rows = n.Add(ops::kRaggedIndices, splits);
  if (values.rank() == 1) {
    return n.Yield({rows, values, rows.WithPort(1)});
  }
  const Value shape = ShapeOf(values);
  const Value everywhere =
      Unary(ops::kNonZero, Fill(shape, n.Scalar(DType::kBool, 1)));
  const auto but_first = [](Value x) { return Slice(x, -1, 1, kToEnd); };
  return n.Yield(
      {Concat({Gather(rows, Pick(everywhere, 0, 1)), but_first(everywhere)}, 1),
       AsVector(values), Concat({rows.WithPort(1), but_first(shape)})});
}

absl::Status LowerRaggedRange(NodeContext& n) {
  return n.YieldAll(
      n.Add(ops::kRaggedRange({.dtype = n.Type("Tsplits", DType::kInt64)}),
            n.inputs()));
}

absl::Status LowerRaggedGather(NodeContext& n) {
  n.Ignore({"PARAMS_RAGGED_RANK"});  // the number of splits
  const int levels = n.num_inputs() - 2;
  const Value indices = n.input(levels + 1);
  Outputs outputs;
  Value rows = Length(indices, 0);
  const int64_t all_levels =
      std::clamp<int64_t>(n.Int("OUTPUT_RAGGED_RANK"), 0, kMaxRank);
  for (int axis = 1; axis <= all_levels - levels; ++axis) {
    const Value width = Length(indices, axis);
    const Value splits = Iota(rows + 1) * width;
    outputs.push_back(Cast(splits, n.dtype(0)));
    rows = rows * width;
  }
  Value items = AsVector(indices);
  for (int level = 0; level < levels; ++level) {
    outputs.push_back(Binary(ops::kRaggedSelect, n.input(level), items));
    items = n.Wrap(outputs.back()).WithPort(1);
  }
  outputs.push_back(Gather(n.input(levels), items));
  return n.Yield(outputs);
}

absl::Status LowerRaggedFillEmptyRows(NodeContext& n) {
  const Value indices = ExpandDims(n.input(0), {1});
  const Value filled =
      n.Add(ops::kSparseFillEmptyRows,
            {indices, n.input(1), AsVector(n.input(2)), n.input(3)});
  return n.Yield({AsVector(filled), filled.WithPort(1), filled.WithPort(2),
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
      [](NodeContext& n) {
        n.IgnoreInput(2);  // the order does not depend on the shape
        return n.Yield(Reordered(n.input(0), n.input(1)));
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

#include "graph/ops/text/example.h"

#include <string>
#include <vector>

#include "graph/import/expressions.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/sparse/sparse.h"

namespace sluice::tensorflow {
namespace {

using Keys = std::vector<std::string>;

// The strings in inputs [begin, begin + count).
absl::StatusOr<Keys> ConstantKeys(NodeContext& n, int64_t begin,
                                  int64_t count) {
  ASSIGN_OR_RETURN(const Outputs inputs, n.InputRange(begin, count));
  Keys keys;
  for (const Output input : inputs) {
    const Tensor* value = n.builder().value(input);
    if (value == nullptr) return Unsupported("keys that are not constant");
    for (const std::string& key : value->values<std::string>()) {
      keys.push_back(key);
    }
  }
  return keys;
}

// A single record has no batch axis: keeps the last rank(records) + 1 columns.
Value WithoutBatchIfSingle(NodeContext& n, Value columns) {
  if (n.info(0).rank() == 1) return columns;
  const Value first = n.IntsLiteral({1}) - Unary(ops::kRank, n.input(0));
  return n.Add(ops::kSlice,
               {columns, first, n.IntsLiteral({2}), n.IntsLiteral({-1})});
}

// Nor does it have row splits.
Value EmptyIfSingle(NodeContext& n, Value splits) {
  if (n.info(0).rank() == 1) return splits;
  const Value end = ShapeOf(splits) * Unary(ops::kRank, n.input(0));
  return n.Add(ops::kSlice, {splits, n.IntsLiteral({0}), end});
}

// `keys` are those of the sparse, the dense and the ragged features. The
// defaults are the last inputs.
absl::Status Parse(NodeContext& n, const Keys& keys) {
  // The defaults fix the dense types, and only version 2 has ragged features.
  const absl::Span<const DType> sparse = n.Types("sparse_types");
  const absl::Span<const DType> dense = n.TypesOrNone("Tdense");
  const absl::Span<const DType> ragged = n.TypesOrNone("ragged_value_types");
  if (keys.size() != sparse.size() + dense.size() + ragged.size() ||
      dense.size() != n.Shapes("dense_shapes").size() ||
      ragged.size() != n.TypesOrNone("ragged_split_types").size()) {
    return Invalid("the keys, types and shapes differ in number");
  }
  n.Ignore({"Nsparse", "Ndense", "num_sparse"});  // the types tell as much
  std::vector<ops::ExampleFeature> features;
  const auto want = [&](const TensorInfo& type) {
    features.push_back({keys[features.size()], type});
  };
  for (const DType dtype : sparse) want(TensorInfo::Unranked(dtype));
  for (size_t i = 0; i < dense.size(); ++i) {
    want(TensorInfo::Of(dense[i], n.Shapes("dense_shapes")[i].dims));
  }
  for (const DType dtype : ragged) want(TensorInfo::Unranked(dtype));

  const int64_t defaults = std::ssize(dense);
  ASSIGN_OR_RETURN(Outputs inputs,
                   n.InputRange(n.num_inputs() - defaults, defaults));
  inputs.insert(inputs.begin(), n.input(0));
  const Value parsed =
      n.Add(ops::kParseExample(ops::ParseExampleAttrs::Of(features)), inputs);

  int port = 0;
  Outputs outputs(3 * sparse.size() + dense.size() + 2 * ragged.size());
  auto next = outputs.begin();
  for (size_t i = 0; i < sparse.size(); ++i, ++next) {
    next[sparse.size()] = parsed.WithPort(port++);
    const Value indices = n.Add(ops::kRaggedIndices, {parsed.WithPort(port++)});
    next[0] = WithoutBatchIfSingle(n, indices);
    next[2 * sparse.size()] = WithoutBatchIfSingle(n, indices.WithPort(1));
  }
  next += 2 * sparse.size();
  for (size_t i = 0; i < dense.size(); ++i) *next++ = parsed.WithPort(port++);
  for (const DType dtype : n.TypesOrNone("ragged_split_types")) {
    next[0] = parsed.WithPort(port++);
    const Value splits = EmptyIfSingle(n, parsed.WithPort(port++));
    next++ [ragged.size()] = Cast(splits, dtype);
  }
  return n.Yield(outputs);
}

// Inputs: the records, their names, the keys, the defaults.
absl::Status LowerParse(NodeContext& n) {
  n.IgnoreInput(1);  // the names only word an error
  const int64_t key_inputs =
      n.num_inputs() - 2 - std::ssize(n.TypesOrNone("Tdense"));
  ASSIGN_OR_RETURN(const Keys keys, ConstantKeys(n, 2, key_inputs));
  return Parse(n, keys);
}

absl::Status LowerParseSingle(NodeContext& n) {
  Keys keys;
  for (const char* name : {"sparse_keys", "dense_keys"}) {
    keys.insert(keys.end(), n.Strings(name).begin(), n.Strings(name).end());
  }
  return Parse(n, keys);
}

}  // namespace

void AddExampleLowerings(LoweringTable& table) {
  constexpr absl::string_view kOutputs =
      "sparse_indices*sparse_types sparse_values*sparse_types "
      "sparse_shapes*sparse_types dense_values*Tdense "
      "ragged_values*ragged_value_types ragged_row_splits*ragged_split_types";
  table.Add("ParseExample", LowerParse, kOutputs);
  table.Add("ParseExampleV2", LowerParse, kOutputs);
  table.Add("ParseSingleExample", LowerParseSingle, kOutputs);
}

}  // namespace sluice::tensorflow

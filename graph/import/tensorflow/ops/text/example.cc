#include "graph/ops/text/example.h"

#include <string>
#include <vector>

#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/sparse/sparse.h"

namespace sluice::tensorflow {
namespace {

using Keys = std::vector<std::string>;

// The strings in inputs [begin, begin + count).
absl::StatusOr<Keys> ConstantKeys(const NodeContext& c, int64_t begin,
                                  int64_t count) {
  ASSIGN_OR_RETURN(const Outputs inputs, c.InputRange(begin, count));
  Keys keys;
  for (const Output input : inputs) {
    const Tensor* value = c.builder().value(input);
    if (value == nullptr) return Unsupported("keys that are not constant");
    for (const std::string& key : value->values<std::string>()) {
      keys.push_back(key);
    }
  }
  return keys;
}

// A single record has no batch axis: keeps the last rank(records) + 1 columns.
Output WithoutBatchIfSingle(const NodeContext& c, Output columns) {
  if (c.info(0).rank() == 1) return columns;
  Builder& b = c.builder();
  const Output first =
      c.Add(ops::kSub, {b.Ints({1}), c.Add(ops::kRank, {c.input(0)})});
  return c.Add(ops::kSlice, {columns, first, b.Ints({2}), b.Ints({-1})});
}

// Nor does it have row splits.
Output EmptyIfSingle(const NodeContext& c, Output splits) {
  if (c.info(0).rank() == 1) return splits;
  const Output end = c.Add(ops::kMul, {c.Add(ops::kShape, {splits}),
                                       c.Add(ops::kRank, {c.input(0)})});
  return c.Add(ops::kSlice, {splits, c.builder().Ints({0}), end});
}

// `keys` are those of the sparse, the dense and the ragged features. The
// defaults are the last inputs.
absl::Status Parse(NodeContext& c, const Keys& keys) {
  const absl::Span<const DType> sparse = c.Types("sparse_types");
  const absl::Span<const DType> dense = c.Types("Tdense");
  const absl::Span<const DType> ragged = c.Types("ragged_value_types");
  if (keys.size() != sparse.size() + dense.size() + ragged.size() ||
      dense.size() != c.Shapes("dense_shapes").size() ||
      ragged.size() != c.Types("ragged_split_types").size()) {
    return Invalid("the keys, types and shapes differ in number");
  }
  c.Ignore({"Nsparse", "Ndense", "num_sparse"});  // the types tell as much
  std::vector<ops::ExampleFeature> features;
  const auto want = [&](const TensorInfo& type) {
    features.push_back({keys[features.size()], type});
  };
  for (const DType dtype : sparse) want(TensorInfo::Unranked(dtype));
  for (size_t i = 0; i < dense.size(); ++i) {
    want(TensorInfo::Of(dense[i], c.Shapes("dense_shapes")[i].dims));
  }
  for (const DType dtype : ragged) want(TensorInfo::Unranked(dtype));

  const int64_t defaults = std::ssize(dense);
  ASSIGN_OR_RETURN(Outputs inputs,
                   c.InputRange(c.num_inputs() - defaults, defaults));
  inputs.insert(inputs.begin(), c.input(0));
  const Output parsed =
      c.Add(ops::kParseExample, inputs, ops::ExampleAttrs(features));

  int port = 0;
  Outputs outputs(3 * sparse.size() + dense.size() + 2 * ragged.size());
  auto next = outputs.begin();
  for (size_t i = 0; i < sparse.size(); ++i, ++next) {
    next[sparse.size()] = parsed.WithPort(port++);
    const Output indices =
        c.Add(ops::kRaggedIndices, {parsed.WithPort(port++)});
    next[0] = WithoutBatchIfSingle(c, indices);
    next[2 * sparse.size()] = WithoutBatchIfSingle(c, indices.WithPort(1));
  }
  next += 2 * sparse.size();
  for (size_t i = 0; i < dense.size(); ++i) *next++ = parsed.WithPort(port++);
  for (const DType dtype : c.Types("ragged_split_types")) {
    next[0] = parsed.WithPort(port++);
    const Output splits = EmptyIfSingle(c, parsed.WithPort(port++));
    next++ [ragged.size()] = c.Add(ops::kCast, {splits}, {{"dtype", dtype}});
  }
  return c.SetOutputs(outputs);
}

// Inputs: the records, their names, the keys, the defaults.
absl::Status LowerParse(NodeContext& c) {
  c.IgnoreInputs(1);  // the names only word an error
  const int64_t key_inputs = c.num_inputs() - 2 - std::ssize(c.Types("Tdense"));
  ASSIGN_OR_RETURN(const Keys keys, ConstantKeys(c, 2, key_inputs));
  return Parse(c, keys);
}

absl::Status LowerParseSingle(NodeContext& c) {
  Keys keys;
  for (const char* name : {"sparse_keys", "dense_keys"}) {
    keys.insert(keys.end(), c.Strings(name).begin(), c.Strings(name).end());
  }
  return Parse(c, keys);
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

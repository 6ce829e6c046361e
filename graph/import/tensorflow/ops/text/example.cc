#include "graph/ops/text/example.h"

#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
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

Keys AttributeKeys(NodeContext& n, const char* sparse, const char* dense) {
  Keys keys;
  for (const char* name : {sparse, dense}) {
    keys.insert(keys.end(), n.Strings(name).begin(), n.Strings(name).end());
  }
  return keys;
}

// The features that a node wants: the sparse, the dense and the ragged ones.
struct Wanted {
  // Only the newest version of an op has ragged features.
  Wanted(NodeContext& n, const std::string& prefix, const char* dense_types)
      : sparse(n.TypesOrNone(prefix + "sparse_types")),
        dense(n.TypesOrNone(dense_types)),
        shapes(n.ShapesOrNone(prefix + "dense_shapes")),
        ragged(n.TypesOrNone(prefix + "ragged_value_types")),
        splits(n.TypesOrNone(prefix + "ragged_split_types")) {}

  absl::StatusOr<std::vector<ops::ExampleFeature>> Named(
      const Keys& keys) const {
    if (keys.size() != sparse.size() + dense.size() + ragged.size() ||
        dense.size() != shapes.size() || ragged.size() != splits.size()) {
      return Invalid("the keys, types and shapes differ in number");
    }
    std::vector<ops::ExampleFeature> features;
    const auto want = [&](const TensorInfo& type) {
      features.push_back({keys[features.size()], type});
    };
    for (const DType dtype : sparse) want(TensorInfo::Unranked(dtype));
    for (size_t i = 0; i < dense.size(); ++i) {
      want(TensorInfo::Of(dense[i], shapes[i].dims));
    }
    for (const DType dtype : ragged) want(TensorInfo::Unranked(dtype));
    return features;
  }

  absl::Span<const DType> sparse;
  absl::Span<const DType> dense;
  absl::Span<const TensorInfo> shapes;
  absl::Span<const DType> ragged;
  absl::Span<const DType> splits;
};

// An op's outputs, which come sorted by what they are, and then by feature.
class Results {
 public:
  enum Part {
    kIndices,
    kSparseValues,
    kShapes,
    kDense,
    kLengths,
    kRaggedValues,
    kRecordSplits,
    kStepSplits,
    kParts,
  };

  explicit Results(NodeContext& n) : n_(n) {}

  void Add(Part part, Value value) { parts_[part].push_back(value); }
  void AddSparse(Value values, const Outputs& splits) {
    const Value indices = n_.Add(ops::kRaggedIndices, splits);
    Add(kIndices, WithoutBatchIfSingle(indices));
    Add(kSparseValues, values);
    Add(kShapes, WithoutBatchIfSingle(indices.WithPort(1)));
  }

  Outputs InOrder() const {
    Outputs outputs;
    for (const Outputs& part : parts_) {
      outputs.insert(outputs.end(), part.begin(), part.end());
    }
    return outputs;
  }

 private:
  // A single record has no batch axis, and so one column less.
  Value WithoutBatchIfSingle(Value columns) {
    if (n_.info(0).rank() == 1) return columns;
    const Value first = n_.IntsLiteral({1}) - Unary(ops::kRank, n_.input(0));
    return n_.Add(ops::kSlice, {columns, first, n_.IntsLiteral({kToEnd}),
                                n_.IntsLiteral({-1})});
  }

  NodeContext& n_;
  Outputs parts_[kParts];
};

// Nor does a single Example have row splits.
Value EmptyIfSingle(NodeContext& n, Value splits) {
  if (n.info(0).rank() == 1) return splits;
  const Value end = ShapeOf(splits) * Unary(ops::kRank, n.input(0));
  return n.Add(ops::kSlice, {splits, n.IntsLiteral({0}), end});
}

// The defaults end before input `end`.
absl::StatusOr<Outputs> ParseFeatures(NodeContext& n, const Wanted& wanted,
                                      const Keys& keys, int64_t end) {
  ASSIGN_OR_RETURN(const auto features, wanted.Named(keys));
  if (features.empty()) return Outputs();
  const int64_t defaults = std::ssize(wanted.dense);
  ASSIGN_OR_RETURN(Outputs inputs, n.InputRange(end - defaults, defaults));
  inputs.insert(inputs.begin(), n.input(0));
  const Value parsed =
      n.Add(ops::kParseExample(ops::ParseExampleAttrs::Of(features)), inputs);

  int port = 0;
  Results results(n);
  for (size_t i = 0; i < wanted.sparse.size(); ++i, port += 2) {
    results.AddSparse(parsed.WithPort(port), {parsed.WithPort(port + 1)});
  }
  for (size_t i = 0; i < wanted.dense.size(); ++i) {
    results.Add(Results::kDense, parsed.WithPort(port++));
  }
  for (const DType dtype : wanted.splits) {
    results.Add(Results::kRaggedValues, parsed.WithPort(port++));
    results.Add(Results::kRecordSplits,
                Cast(EmptyIfSingle(n, parsed.WithPort(port++)), dtype));
  }
  return results.InOrder();
}

// `keys` are those of the sparse, the dense and the ragged features. The
// defaults are the last inputs.
absl::Status Parse(NodeContext& n, const Keys& keys) {
  n.Types("sparse_types");  // these two have no default
  n.Shapes("dense_shapes");
  n.Ignore({"Nsparse", "Ndense", "num_sparse"});  // the types tell as much
  ASSIGN_OR_RETURN(
      const Outputs outputs,
      ParseFeatures(n, Wanted(n, "", "Tdense"), keys, n.num_inputs()));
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
  return Parse(n, AttributeKeys(n, "sparse_keys", "dense_keys"));
}

// What the versions of ParseSequenceExample give in different ways.
struct SequenceArguments {
  Keys context_keys;
  Keys list_keys;
  Value optional;  // a bool for each dense list
  int64_t defaults_end = 0;
  bool gives_lengths = true;
};

// The steps of all records, as [records..., most steps, step...].
Value PadSteps(NodeContext& n, Value steps, Value splits, DType dtype) {
  const Value padding = dtype == DType::kString
                            ? n.Literal(Tensor::Scalar(std::string()))
                            : n.Scalar(dtype, 0);
  const Value padded =
      n.Add(ops::kRaggedToDense, {steps, padding, n.IntLiteral(-1), splits});
  if (n.info(0).rank() == 1) return padded;
  return Reshape(padded, Concat({ShapeOf(n.input(0)), ShapeOf(padded, 1)}));
}

absl::StatusOr<Outputs> ParseLists(NodeContext& n,
                                   const SequenceArguments& arguments) {
  const Wanted wanted(n, "feature_list_", "feature_list_dense_types");
  ASSIGN_OR_RETURN(const auto features, wanted.Named(arguments.list_keys));
  if (features.empty()) return Outputs();
  const auto trues = [&](absl::Span<const DType> lists) {
    return Fill(n.IntsLiteral({std::ssize(lists)}), n.Scalar(DType::kBool, 1));
  };
  const Value optional =
      Concat({trues(wanted.sparse), AsVector(arguments.optional),
              trues(wanted.ragged)});
  const Value parsed =
      Binary(ops::kParseFeatureLists({.features = features,
                                      .num_outputs = 3 * std::ssize(features)}),
             n.input(0), optional);

  int port = 0;
  const auto next = [&] { return parsed.WithPort(port++); };
  Results results(n);
  for (size_t i = 0; i < wanted.sparse.size(); ++i) {
    const Value values = next();
    results.AddSparse(values, {next(), next()});
  }
  for (const DType dtype : wanted.dense) {
    const Value steps = next();
    const Value splits = next();
    next();
    results.Add(Results::kDense, PadSteps(n, steps, splits, dtype));
    if (!arguments.gives_lengths) continue;
    const Value lengths = Slice(splits, 0, 1, kToEnd) - Slice(splits, 0, 0, -1);
    results.Add(Results::kLengths, Reshape(lengths, ShapeOf(n.input(0))));
  }
  for (const DType dtype : wanted.splits) {
    results.Add(Results::kRaggedValues, next());
    results.Add(Results::kRecordSplits, Cast(EmptyIfSingle(n, next()), dtype));
    results.Add(Results::kStepSplits, Cast(next(), dtype));
  }
  return results.InOrder();
}

absl::Status ParseSequence(NodeContext& n, const SequenceArguments& arguments) {
  // The types tell as much.
  n.Ignore({"Ncontext_sparse", "Ncontext_dense", "Nfeature_list_sparse",
            "Nfeature_list_dense"});
  n.IgnoreInput(0);  // the records, if no feature is wanted
  ASSIGN_OR_RETURN(
      Outputs outputs,
      ParseFeatures(n, Wanted(n, "context_", "Tcontext_dense"),
                    arguments.context_keys, arguments.defaults_end));
  ASSIGN_OR_RETURN(const Outputs lists, ParseLists(n, arguments));
  outputs.insert(outputs.end(), lists.begin(), lists.end());
  return n.Yield(outputs);
}

// For each key, whether it is among the others.
Value AreAmong(NodeContext& n, absl::Span<const std::string> keys,
               absl::Span<const std::string> others) {
  const absl::flat_hash_set<std::string> set(others.begin(), others.end());
  std::vector<int64_t> found;
  for (const std::string& key : keys) found.push_back(set.contains(key));
  return Cast(n.IntsLiteral(found), DType::kBool);
}

// Inputs: the records, their names, the defaults.
absl::Status LowerSequence(NodeContext& n) {
  n.IgnoreInput(1);
  return ParseSequence(
      n, {.context_keys =
              AttributeKeys(n, "context_sparse_keys", "context_dense_keys"),
          .list_keys = AttributeKeys(n, "feature_list_sparse_keys",
                                     "feature_list_dense_keys"),
          .optional =
              AreAmong(n, n.Strings("feature_list_dense_keys"),
                       n.Strings("feature_list_dense_missing_assumed_empty")),
          .defaults_end = n.num_inputs()});
}

// Inputs: the records, their names, three of the context's keys, three of the
// lists', which dense lists are optional, the defaults.
absl::Status LowerSequenceV2(NodeContext& n) {
  n.IgnoreInput(1);
  SequenceArguments arguments{.optional = n.input(8),
                              .defaults_end = n.num_inputs()};
  ASSIGN_OR_RETURN(arguments.context_keys, ConstantKeys(n, 2, 3));
  ASSIGN_OR_RETURN(arguments.list_keys, ConstantKeys(n, 5, 3));
  return ParseSequence(n, arguments);
}

// Inputs: the record, the keys of the optional lists, each key of the context
// and of the lists, the defaults, the record's name.
absl::Status LowerSingleSequence(NodeContext& n) {
  SequenceArguments arguments{.defaults_end = n.num_inputs() - 1,
                              .gives_lengths = false};
  n.IgnoreInput(arguments.defaults_end);
  const auto count = [&](const char* types) {
    return std::ssize(n.TypesOrNone(types));
  };
  const int64_t context =
      count("context_sparse_types") + count("Tcontext_dense");
  const int64_t sparse = count("feature_list_sparse_types");
  const int64_t dense = count("feature_list_dense_types");
  ASSIGN_OR_RETURN(const Keys optional, ConstantKeys(n, 1, 1));
  ASSIGN_OR_RETURN(arguments.context_keys, ConstantKeys(n, 2, context));
  ASSIGN_OR_RETURN(arguments.list_keys,
                   ConstantKeys(n, 2 + context, sparse + dense));
  ASSIGN_OR_RETURN(const Keys dense_keys,
                   ConstantKeys(n, 2 + context + sparse, dense));
  arguments.optional = AreAmong(n, dense_keys, optional);
  return ParseSequence(n, arguments);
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

  constexpr absl::string_view kSequenceOutputs =
      "context_sparse_indices*context_sparse_types "
      "context_sparse_values*context_sparse_types "
      "context_sparse_shapes*context_sparse_types "
      "context_dense_values*Tcontext_dense "
      "context_ragged_values*context_ragged_value_types "
      "context_ragged_row_splits*context_ragged_split_types "
      "feature_list_sparse_indices*feature_list_sparse_types "
      "feature_list_sparse_values*feature_list_sparse_types "
      "feature_list_sparse_shapes*feature_list_sparse_types "
      "feature_list_dense_values*feature_list_dense_types "
      "feature_list_dense_lengths*feature_list_dense_types "
      "feature_list_ragged_values*feature_list_ragged_value_types "
      "feature_list_ragged_outer_splits*feature_list_ragged_split_types "
      "feature_list_ragged_inner_splits*feature_list_ragged_split_types";
  table.Add("ParseSequenceExample", LowerSequence, kSequenceOutputs);
  table.Add("ParseSequenceExampleV2", LowerSequenceV2, kSequenceOutputs);
  table.Add("ParseSingleSequenceExample", LowerSingleSequence,
            kSequenceOutputs);
}

}  // namespace sluice::tensorflow

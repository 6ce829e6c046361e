#include "graph/analysis/folding.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "absl/hash/hash.h"
#include "graph/base/limits.h"
#include "graph/ops/array/array.h"
#include "graph/ops/array/geometry.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/quantized/quantize.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {
namespace {

// Reading a weight computes all its derivations again, so a longer series of
// them is cut by a stored result.
constexpr int kMostDerivations = 8;

absl::StatusOr<std::vector<Tensor>> Compute(Evaluator evaluate,
                                            const Operation& operation,
                                            absl::Span<const TensorInfo> inputs,
                                            size_t max_bytes) {
  std::vector<Tensor> values;
  for (const TensorInfo& input : inputs) {
    ASSIGN_OR_RETURN(values.emplace_back(), ElementsOf(input));
  }
  return evaluate(*operation.op, operation.attrs, values, max_bytes);
}

Weight::Inverse InverseOf(Evaluator evaluate, const Op& op,
                          absl::Span<const TensorInfo> inputs,
                          const TensorInfo& type) {
  if (!inputs[0].weight) return nullptr;
  if (ops::IsReshape(op)) {
    return [shape = inputs[0].shape()](const Tensor& moved) {
      return moved.Reshaped(shape);
    };
  }
  if (&op == &ops::kCast && IsHalf(inputs[0].dtype) &&
      type.dtype == DType::kFloat32) {
    return [evaluate, back = ops::kCast({.dtype = inputs[0].dtype})](
               const Tensor& wide) -> absl::StatusOr<Tensor> {
      ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                       evaluate(*back.op, back.attrs, {wide}, SIZE_MAX));
      return results[0];
    };
  }
  if (&op != &ops::kTranspose) return nullptr;
  const absl::StatusOr<Shape> perm = ops::PermutationOf(
      inputs.size() > 1 ? inputs[1].value.get() : nullptr, inputs[0].rank());
  if (!perm.ok()) return nullptr;
  const Tensor back = Tensor::Vector<int64_t>(ops::InversePermutation(*perm));
  return [evaluate, back](const Tensor& moved) -> absl::StatusOr<Tensor> {
    ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                     evaluate(ops::kTranspose, {}, {moved, back}, SIZE_MAX));
    return results[0];
  };
}

// The weight that `x` is a reshape of, or else x.
const TensorInfo& Unreshaped(const TensorInfo& x) {
  const Weight::Derivation* step = x.weight->derivation();
  return step && ops::IsReshape(*step->operation.op) ? step->inputs[0] : x;
}

size_t HashOf(const TensorInfo& constant) {
  return constant.weight ? absl::HashOf(constant.weight.get())
                         : HashOfElements(*constant.value);
}

bool SameConstant(const TensorInfo& a, const TensorInfo& b) {
  return a.value && b.value ? Identical(*a.value, *b.value)
                            : a.weight == b.weight;
}

}  // namespace

bool WidensWeight(const Op& op, const TensorInfo& input,
                  const TensorInfo& result) {
  if (result.rank() < 2 || result.size() <= 0) return false;
  return &op == &ops::kDequantize || &op == &ops::kDequantizeAlong ||
         (&op == &ops::kCast && input.weight && IsHalf(input.dtype) &&
          result.dtype == DType::kFloat32);
}

std::optional<std::vector<TensorInfo>> Folding::Fold(
    const Operation& operation, absl::Span<const TensorInfo* const> inputs,
    absl::Span<const TensorInfo> types, size_t max_bytes) {
  const auto given = [](const TensorInfo* x) { return x->value || x->weight; };
  if (!std::ranges::all_of(inputs, given)) return std::nullopt;
  Folded node = {operation};
  for (const TensorInfo* input : inputs) node.inputs.push_back(*input);
  const bool widens = !inputs.empty() && !types.empty() &&
                      WidensWeight(*operation.op, *inputs[0], types[0]);
  if (!widens &&
      std::ranges::all_of(node.inputs, [](auto& x) { return !x.weight; })) {
    const auto values = Compute(evaluate_, operation, node.inputs, max_bytes);
    if (!values.ok()) return std::nullopt;
    for (const Tensor& value : *values) {
      node.results.push_back(TensorInfo::Constant(value));
    }
    return std::move(node.results);
  }

  const auto too_large = [&](const TensorInfo& type) {
    return !type.is_static() || type.size() * DTypeSize(type.dtype) > max_bytes;
  };
  if (!widens && std::ranges::any_of(types, too_large)) return std::nullopt;
  if (ops::IsReshape(*operation.op) && inputs[0]->weight) {
    // However it is reshaped, a weight is one Weight in each shape.
    const TensorInfo& source = Unreshaped(*inputs[0]);
    if (source.dims == types[0].dims) return {{source}};
    node = {ops::kReshape,
            {source,
             TensorInfo::Constant(Tensor::Vector<int64_t>(types[0].shape()))}};
  }
  size_t hash = absl::HashOf(node.operation.op, node.operation.attrs.Hash());
  for (const TensorInfo& input : node.inputs) {
    hash = absl::HashOf(hash, HashOf(input));
  }
  const std::lock_guard lock(mutex_);
  std::vector<Folded>& known = folded_[hash];
  for (const Folded& other : known) {
    if (other.operation.op == node.operation.op &&
        other.operation.attrs == node.operation.attrs &&
        std::ranges::equal(other.inputs, node.inputs, SameConstant)) {
      return other.results;
    }
  }
  absl::StatusOr<std::vector<TensorInfo>> results =
      Derive(node, types, max_bytes);
  if (!results.ok()) return std::nullopt;
  node.results = *std::move(results);
  return known.emplace_back(std::move(node)).results;
}

absl::StatusOr<std::vector<TensorInfo>> Folding::Derive(
    const Folded& node, absl::Span<const TensorInfo> types,
    size_t max_bytes) const {
  const Op& op = *node.operation.op;
  const bool lazy =
      std::ranges::all_of(node.inputs, [](const TensorInfo& input) {
        return !input.weight || input.weight->depth() < kMostDerivations;
      });
  const auto is_weight = [&](const TensorInfo& type) {
    // Rewrites look for what was widened through these two, however small.
    const bool is_seen_through =
        node.inputs[0].weight && IsFloat(type.dtype) &&
        (&op == &ops::kTranspose || &op == &ops::kCast);
    return IsWeighty(type) || is_seen_through ||
           WidensWeight(op, node.inputs[0], type);
  };
  std::vector<Tensor> values;
  // A Cast fails only on strings.
  if (!lazy || !(op.is(Op::kTotal) || &op == &ops::kCast) ||
      !std::ranges::all_of(types, is_weight)) {
    ASSIGN_OR_RETURN(
        values, Compute(evaluate_, node.operation, node.inputs, max_bytes));
  }
  std::vector<TensorInfo> results;
  for (size_t port = 0; port < types.size(); ++port) {
    if (!lazy || !is_weight(types[port])) {
      // A view would keep the whole of its source.
      results.push_back(StoredConstant(values[port].Clone()));
      continue;
    }
    auto recipe = [evaluate = evaluate_, node,
                   port]() -> absl::StatusOr<Tensor> {
      ASSIGN_OR_RETURN(
          const std::vector<Tensor> all,
          Compute(evaluate, node.operation, node.inputs, kMaxTensorBytes));
      return all[port];
    };
    results.push_back(WeightInfo(std::make_shared<Weight>(
        types[port],
        Weight::Derivation{node.operation, node.inputs,
                           InverseOf(evaluate_, op, node.inputs, types[port])},
        std::move(recipe))));
  }
  return results;
}

std::shared_ptr<Weight> Folding::AsWeight(const Tensor& value) {
  const size_t hash = absl::HashOf(
      value.shape(), absl::string_view(value.data<char>(), value.bytes()));
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Weight>>& known = weights_[hash];
  for (const std::shared_ptr<Weight>& weight : known) {
    const absl::StatusOr<Tensor> elements = weight->Read();
    if (elements.ok() && Identical(*elements, value)) return weight;
  }
  return known.emplace_back(std::make_shared<Weight>(value));
}

}  // namespace sluice

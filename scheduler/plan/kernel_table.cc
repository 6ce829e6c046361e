#include "scheduler/plan/kernel_table.h"

#include <algorithm>
#include <utility>

#include "absl/hash/hash.h"

namespace sluice {
namespace {

// Axes, bounds and exponents, which compare by their elements.
constexpr int64_t kLargestParameter = 32;
// Up to here a float constant, such as a bias, is an input like any other.
constexpr int64_t kLargestAnonymous = 1 << 16;
// Preparing may take memory in proportion to the output, so a larger one waits
// until a run shows that it is needed.
constexpr int64_t kLargestPreparedElements = int64_t{1} << 28;

size_t HashOf(const TensorInfo& info) {
  return absl::HashOf(info.dtype, info.ranked, info.dims,
                      info.weight != nullptr,
                      info.value ? HashOfElements(*info.value) : 0,
                      info.integers ? *info.integers : Dims());
}

bool SameType(const TensorInfo& a, const TensorInfo& b) {
  if (!SameKnowledge(a, b) || !a.weight != !b.weight ||
      !a.integers != !b.integers) {
    return false;
  }
  if (a.integers) return *a.integers == *b.integers;
  return !a.value || a.value == b.value ||
         (a.size() <= kLargestParameter && Identical(*a.value, *b.value));
}

void AddFormulas(const TensorInfo& info, Dims& formulas) {
  const auto add = [&](const Dims& dims) {
    std::ranges::copy_if(
        dims, std::back_inserter(formulas),
        [](const Dim& dim) { return dim.is_sized() && !dim.is_number(); });
  };
  add(info.dims);
  if (info.integers) add(*info.integers);
  if (info.element) AddFormulas(*info.element, formulas);
}

// With nominal values for its formulas. What data decides gets one too, so that
// a late kernel has a cost and packs its weights; but not inside a list, whose
// readers may be fixed kernels.
TensorInfo Nominal(const TensorInfo& info, bool in_list = false) {
  const auto evaluate = [&](Dims dims) {
    for (Dim& dim : dims) {
      dim = (in_list ? dim.is_sized() : dim.is_known())
                ? Dim::Integer(dim.nominal())
                : Dim();
    }
    return dims;
  };
  if (info.integers) {
    return TensorInfo::OfIntegers(info.dtype, info.shape(),
                                  evaluate(*info.integers));
  }
  TensorInfo nominal = info;
  nominal.dims = evaluate(info.dims);
  if (info.element) {
    nominal.element =
        std::make_shared<const TensorInfo>(Nominal(*info.element, true));
  }
  return nominal;
}

}  // namespace

TypeId KernelTable::AddType(const TensorInfo& info) {
  auto& known = types_by_hash_[HashOf(info)];
  for (const TypeId id : known) {
    if (SameType(types_[id].info, info)) return id;
  }
  AddFormulas(info, types_.emplace_back(PlannedType{info}).formulas);
  return known.emplace_back(types_.size() - 1);
}

// The type of an input as its kernel is told it.
TypeId KernelTable::AddOperand(const Node& node, int i, const TensorInfo& info,
                               const NodeWeights& weights) {
  if (!weights.empty() && weights[i]) return AddType(WeightInfo(weights[i]));
  const bool parameter = InMask(node.op->shape_inputs, i) ||
                         !IsFloat(info.dtype) || info.size() == 1 ||
                         info.size() > kLargestAnonymous;
  return AddType(info.is_constant() && !info.weight && parameter ? info
                                                                 : info.Type());
}

KindId KernelTable::AddNode(const Graph& graph, const Node& node,
                            const NodeWeights& weights) {
  KernelKind kind = {node.operation()};
  for (int i = 0; i < node.inputs.size(); ++i) {
    kind.inputs.push_back(
        AddOperand(node, i, graph.info(node.inputs[i]), weights));
  }
  for (const TensorInfo& output : node.outputs) {
    kind.outputs.push_back(AddType(output.Type()));
  }
  auto& known = kinds_by_hash_[absl::HashOf(node.op, node.attrs.Hash(),
                                            kind.inputs, kind.outputs)];
  auto found = std::ranges::find_if(known, [&](KindId id) {
    const KernelKind& other = kinds_[id];
    return other.operation.op == node.op && other.inputs == kind.inputs &&
           other.outputs == kind.outputs && other.operation.attrs == node.attrs;
  });
  if (found == known.end()) {
    const auto varies = [&](TypeId id) { return types_[id].varies(); };
    kind.varies = std::ranges::any_of(kind.inputs, varies) ||
                  std::ranges::any_of(kind.outputs, varies);
    PrepareNominal(kinds_.emplace_back(std::move(kind)));
    found = &known.emplace_back(kinds_.size() - 1);
  }
  KernelKind& shared = kinds_[*found];
  ++shared.num_nodes;
  if (!weights.empty()) shared.weights.push_back(weights);
  return *found;
}

void KernelTable::PrepareNominal(KernelKind& kind) const {
  const Op& op = *kind.operation.op;
  std::vector<TensorInfo> types;
  for (const TypeId id : kind.inputs) types.push_back(Nominal(types_[id].info));
  std::vector<const TensorInfo*> inputs;
  bool concrete = true;
  for (const TensorInfo& type : types) {
    concrete &= type.is_static() &&
                (type.value || !InMask(op.shape_inputs, std::ssize(inputs)));
    inputs.push_back(&type);
  }
  const auto huge = [&](TypeId id) {
    return types_[id].info.count().nominal() > kLargestPreparedElements;
  };
  kind.status = concrete && std::ranges::none_of(kind.outputs, huge)
                    ? kind.nominal.Prepare(op, kind.operation.attrs, inputs,
                                           std::ssize(kind.outputs))
                    : absl::UnknownError("only a run can tell");
}

}  // namespace sluice

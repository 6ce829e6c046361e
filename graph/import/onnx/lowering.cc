#include "graph/import/onnx/lowering.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/match.h"
#include "graph/import/onnx/graph_lowering.h"
#include "graph/import/onnx/model.h"

namespace sluice::onnx {
namespace {

// These say nothing about the result of any op: a hint about memory from the
// first opsets, and the names that ONNX reserves for the notes of tools.
bool IsAnnotation(absl::string_view attribute) {
  return attribute == "consumed_inputs" || absl::StartsWith(attribute, "__");
}

// The attributes that a lowering must read or ignore.
std::vector<absl::string_view> AttributesThatCount(Scope& scope,
                                                   const NodeDef& node) {
  std::vector<absl::string_view> names;
  for (const Attribute& each : node.attributes) {
    if (IsAnnotation(each.name)) continue;
    if (each.reference.empty() ||
        scope.FindAttribute(node, each.name).attribute != nullptr) {
      names.push_back(each.name);
    }
  }
  return names;
}

// A single value is no list here.
template <typename T>
AttributeView::As<T> ViewAs(const Attribute& attribute) {
  AttributeView::As<T> view = {.single = std::get_if<T>(&attribute.value)};
  if (const auto* list = std::get_if<std::vector<T>>(&attribute.value)) {
    view.list = *list;
  }
  return view;
}

}  // namespace

#define SLUICE_ONNX_FAMILY(name) void Add##name##Lowerings(OpTable&);
#include "graph/import/onnx/families.inc"
#undef SLUICE_ONNX_FAMILY

const OpTable& OpTable::Get() {
  static const OpTable* const kTable = [] {
    auto* table = new OpTable;
#define SLUICE_ONNX_FAMILY(name) Add##name##Lowerings(*table);
#include "graph/import/onnx/families.inc"
#undef SLUICE_ONNX_FAMILY
    std::ranges::sort(table->rows_, {}, &Row::name);
    return table;
  }();
  return *kTable;
}

const OpTable::Row* OpTable::Find(absl::string_view name) const {
  const auto row = std::ranges::lower_bound(rows_, name, {}, &Row::name);
  return row != rows_.end() && row->name == name ? &*row : nullptr;
}

NodeContext::NodeContext(GraphLowering& lowering, Scope& scope,
                         const NodeDef& node, Outputs inputs,
                         std::vector<bool> wanted)
    : LoweringContext(lowering.builder(), std::move(inputs),
                      AttributesThatCount(scope, node)),
      lowering_(lowering),
      scope_(scope),
      node_(node),
      wanted_(std::move(wanted)) {}

int64_t NodeContext::opset() const { return OpsetOf(node_, *scope_.opsets); }

const std::string& NodeContext::label() const { return node_.label(); }

bool NodeContext::is_four_bit(int i) const {
  return has_input(i) && lowering_.IsFourBit(PeekInput(i));
}

bool NodeContext::has_output(int i) const {
  return i < num_outputs() && !node_.outputs[i].empty();
}

bool NodeContext::Has(absl::string_view name) const {
  return scope_.FindAttribute(node_, name).attribute != nullptr;
}

const Attribute* NodeContext::Bound(absl::string_view name) const {
  const Attribute* attribute = scope_.FindAttribute(node_, name).attribute;
  const bool has_value =
      attribute != nullptr &&
      !std::holds_alternative<std::monostate>(attribute->value);
  return has_value ? attribute : nullptr;
}

std::optional<AttributeView> NodeContext::FindAttribute(
    absl::string_view name) {
  const Attribute* attribute = Bound(name);
  if (attribute == nullptr) return std::nullopt;
  return AttributeView{.ints = ViewAs<int64_t>(*attribute),
                       .floats = ViewAs<float>(*attribute),
                       .strings = ViewAs<std::string>(*attribute)};
}

template <typename T>
const T* NodeContext::Find(absl::string_view name) {
  Ignore({name});
  const Attribute* attribute = Bound(name);
  if (attribute == nullptr) {
    NoteMissing(name);
    return nullptr;
  }
  const T* value = std::get_if<T>(&attribute->value);
  if (value == nullptr) NoteWrongType(name);
  return value;
}

Tensor NodeContext::GetTensor(absl::string_view name) {
  const auto* constant = Find<Constant>(name);
  if (constant != nullptr) {
    absl::StatusOr<Tensor> elements = constant->Elements();
    if (elements.ok()) return *std::move(elements);
    Note(elements.status());
  }
  return Tensor::Scalar(0.0F);
}

DType NodeContext::Type(absl::string_view name, std::optional<DType> fallback) {
  if (fallback && Int(name, 0) == 0) return *fallback;
  const absl::StatusOr<DType> dtype = DTypeOf(Int(name));
  Note(dtype.status());
  return dtype.value_or(DType::kFloat32);
}

TensorInfo NodeContext::TypeInfo(absl::string_view name) {
  const auto* declaration = Find<Declaration>(name);
  if (declaration) Note(declaration->support);
  return declaration ? declaration->type : TensorInfo();
}

absl::StatusOr<Subgraph> NodeContext::GetGraph(absl::string_view name) {
  const auto* graph = Find<std::unique_ptr<const GraphDef>>(name);
  if (graph == nullptr) return status();
  std::vector<int> outputs((*graph)->outputs.size());
  std::iota(outputs.begin(), outputs.end(), 0);
  return Subgraph{graph->get(), scope_.FindAttribute(node_, name).scope,
                  std::move(outputs)};
}

Value NodeContext::AttributeLiteral(absl::string_view name) {
  const auto* constant = Find<Constant>(name);
  if (constant == nullptr) return StandIn();
  const absl::StatusOr<Output> literal = lowering_.AddConstant(*constant);
  Note(literal.status());
  return literal.ok() ? Wrap(*literal) : StandIn();
}

absl::StatusOr<Outputs> NodeContext::Inline(const Subgraph& graph,
                                            const Outputs& arguments) {
  RETURN_IF_ERROR(status());
  absl::StatusOr<Outputs> results = lowering_.Inline(graph, arguments);
  lowering_.SetOrigin(scope_, node_);
  return results;
}

const Tensor* NodeContext::OuterConstant(const Subgraph& graph,
                                         absl::string_view name) {
  const absl::StatusOr<Output> value = lowering_.Lookup(*graph.outer, name);
  return value.ok() ? builder().value(*value) : nullptr;
}

bool AppendInputOrInts(LoweringContext& n, int i, absl::string_view attribute,
                       Outputs& inputs) {
  if (n.has_input(i)) {
    inputs.push_back(n.input(i));
  } else if (n.Has(attribute)) {
    inputs.push_back(n.IntsLiteral(n.IntsOrNone(attribute)));
  } else {
    return false;
  }
  return true;
}

}  // namespace sluice::onnx

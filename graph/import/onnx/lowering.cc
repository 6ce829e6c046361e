#include "graph/import/onnx/lowering.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/match.h"
#include "graph/import/onnx/graph_lowering.h"
#include "graph/import/onnx/model.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::onnx {
namespace {

// These say nothing about the result of any op: a hint about memory from the
// first opsets, and the names that ONNX reserves for the notes of tools.
bool IsAnnotation(absl::string_view attribute) {
  return attribute == "consumed_inputs" || absl::StartsWith(attribute, "__");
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

Value Value::WithPort(int port) const {
  return node_->status().ok() ? node_->Wrap(output_.WithPort(port)) : *this;
}

const TensorInfo& Value::info() const { return node_->builder().info(output_); }

Value Value::Like(double number) const {
  return node_->Scalar(dtype(), number);
}

NodeContext::NodeContext(GraphLowering& lowering, Scope& scope,
                         const NodeDef& node, Outputs inputs,
                         std::vector<bool> wanted)
    : lowering_(lowering),
      scope_(scope),
      node_(node),
      inputs_(std::move(inputs)),
      wanted_(std::move(wanted)),
      input_read_(inputs_.size()),
      attribute_read_(node.attributes.size()) {}

int64_t NodeContext::opset() const { return OpsetOf(node_, *scope_.opsets); }

const std::string& NodeContext::label() const { return node_.label(); }

Builder& NodeContext::builder() const { return lowering_.builder(); }

// What stands in for a value once the node is invalid.
Value NodeContext::Placeholder() { return Literal(Tensor::Scalar(0.0F)); }

Value NodeContext::input(int i) {
  IgnoreInput(i);
  if (has_input(i)) return Wrap(inputs_[i]);
  Note(Invalid("input ", i, " is missing"));
  return Placeholder();
}

Outputs NodeContext::inputs() {
  Outputs all;
  for (int i = 0; i < num_inputs(); ++i) all.push_back(input(i));
  return all;
}

bool NodeContext::is_four_bit(int i) const {
  return has_input(i) && lowering_.IsFourBit(inputs_[i]);
}

bool NodeContext::has_output(int i) const {
  return i < num_outputs() && !node_.outputs[i].empty();
}

void NodeContext::Ignore(std::initializer_list<absl::string_view> attributes) {
  for (size_t i = 0; i < node_.attributes.size(); ++i) {
    for (const absl::string_view name : attributes) {
      if (node_.attributes[i].name == name) attribute_read_[i] = true;
    }
  }
}

void NodeContext::IgnoreInput(int i) {
  if (has_input(i)) input_read_[i] = true;
}

std::vector<std::string> NodeContext::Unread() const {
  std::vector<std::string> unread;
  for (size_t i = 0; i < node_.attributes.size(); ++i) {
    const std::string& name = node_.attributes[i].name;
    if (!attribute_read_[i] && !IsAnnotation(name) && Has(name)) {
      unread.push_back(absl::StrCat("attribute '", name, "'"));
    }
  }
  for (int i = 0; i < num_inputs(); ++i) {
    if (has_input(i) && !input_read_[i]) {
      unread.push_back(absl::StrCat("input ", i));
    }
  }
  return unread;
}

bool NodeContext::Has(absl::string_view name) const {
  return scope_.FindAttribute(node_, name).attribute != nullptr;
}

template <typename T>
const T* NodeContext::Find(absl::string_view name, bool required) {
  Ignore({name});
  const Attribute* attribute = scope_.FindAttribute(node_, name).attribute;
  if (attribute == nullptr ||
      std::holds_alternative<std::monostate>(attribute->value)) {
    if (required) Note(Invalid("attribute '", name, "' is missing"));
    return nullptr;
  }
  const T* value = std::get_if<T>(&attribute->value);
  if (!value) Note(Invalid("attribute '", name, "' is of the wrong type"));
  return value;
}

int64_t NodeContext::Int(absl::string_view name,
                         std::optional<int64_t> fallback) {
  const auto* value = Find<int64_t>(name, !fallback);
  return value ? *value : fallback.value_or(1);
}

bool NodeContext::Bool(absl::string_view name, bool fallback) {
  return Int(name, fallback) != 0;
}

float NodeContext::Float(absl::string_view name,
                         std::optional<float> fallback) {
  const auto* value = Find<float>(name, !fallback);
  return value ? *value : fallback.value_or(1);
}

std::string NodeContext::String(absl::string_view name, const char* fallback) {
  const auto* value = Find<std::string>(name, fallback == nullptr);
  return value ? *value : fallback ? fallback : "";
}

absl::Span<const int64_t> NodeContext::Ints(absl::string_view name) {
  const auto* values = Find<std::vector<int64_t>>(name, false);
  return values ? *values : absl::Span<const int64_t>();
}

absl::Span<const float> NodeContext::Floats(absl::string_view name) {
  const auto* values = Find<std::vector<float>>(name, false);
  return values ? *values : absl::Span<const float>();
}

absl::Span<const std::string> NodeContext::Strings(absl::string_view name) {
  const auto* values = Find<std::vector<std::string>>(name, false);
  return values ? *values : absl::Span<const std::string>();
}

Tensor NodeContext::GetTensor(absl::string_view name) {
  const auto* constant = Find<Constant>(name, true);
  if (constant && constant->tensor.ok()) return *constant->tensor;
  if (constant) Note(constant->tensor.status());
  return Tensor::Scalar(0.0F);
}

DType NodeContext::Type(absl::string_view name, std::optional<DType> fallback) {
  if (fallback && Int(name, 0) == 0) return *fallback;
  const absl::StatusOr<DType> dtype = DTypeOf(Int(name));
  Note(dtype.status());
  return dtype.value_or(DType::kFloat32);
}

TensorInfo NodeContext::TypeInfo(absl::string_view name) {
  const auto* declaration = Find<Declaration>(name, true);
  if (declaration) Note(declaration->support);
  return declaration ? declaration->type : TensorInfo();
}

int NodeContext::Choice(absl::string_view name,
                        absl::Span<const absl::string_view> choices) {
  const auto* value = Find<std::string>(name, false);
  if (value == nullptr || value->empty()) return 0;
  const auto choice = std::ranges::find(choices, absl::string_view(*value));
  if (choice != choices.end()) return choice - choices.begin();
  Note(Unsupported(name, " '", *value, "'"));
  return 0;
}

absl::StatusOr<Subgraph> NodeContext::GetGraph(absl::string_view name) {
  const auto* graph = Find<std::unique_ptr<const GraphDef>>(name, true);
  if (graph == nullptr) return status_;
  std::vector<int> outputs((*graph)->outputs.size());
  std::iota(outputs.begin(), outputs.end(), 0);
  return Subgraph{graph->get(), scope_.FindAttribute(node_, name).scope,
                  std::move(outputs)};
}

Value NodeContext::Add(const Op& op, absl::Span<const Output> inputs,
                       Attrs attrs) {
  if (inputs.size() < op.min_inputs || inputs.size() > op.max_inputs) {
    Note(Invalid("cannot take ", inputs.size(), " inputs"));
  }
  if (!status_.ok()) return Placeholder();
  return Wrap(builder().Add(op, inputs, std::move(attrs)));
}

Value NodeContext::Literal(const Tensor& value) {
  return Wrap(builder().Literal(value));
}

Value NodeContext::Scalar(DType dtype, double value) {
  if (IsPlain(dtype)) return Wrap(builder().Scalar(dtype, value));
  Note(dtype == DType::kUnknown ? Invalid("the dtype of an input is not known")
                                : Invalid("cannot compute on ", NameOf(dtype)));
  return Placeholder();
}

Value NodeContext::IntLiteral(int64_t value) {
  return Wrap(builder().Int(value));
}

Value NodeContext::IntsLiteral(absl::Span<const int64_t> values) {
  return Wrap(builder().Ints(values));
}

Value NodeContext::AttributeLiteral(absl::string_view name) {
  const auto* constant = Find<Constant>(name, true);
  if (constant == nullptr) return Placeholder();
  const absl::StatusOr<Output> literal = lowering_.AddConstant(*constant);
  Note(literal.status());
  return literal.ok() ? Wrap(*literal) : Placeholder();
}

absl::StatusOr<Outputs> NodeContext::Inline(const Subgraph& graph,
                                            const Outputs& arguments) {
  RETURN_IF_ERROR(status_);
  absl::StatusOr<Outputs> results = lowering_.Inline(graph, arguments);
  lowering_.SetOrigin(scope_, node_);
  return results;
}

const Tensor* NodeContext::OuterConstant(const Subgraph& graph,
                                         absl::string_view name) {
  const absl::StatusOr<Output> value = lowering_.Lookup(*graph.outer, name);
  return value.ok() ? builder().value(*value) : nullptr;
}

absl::Status NodeContext::Yield(Outputs outputs) {
  outputs_ = std::move(outputs);
  return status_;
}

}  // namespace sluice::onnx

#include "graph/import/tensorflow/lowering.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"
#include "graph/files.h"
#include "graph/import/tensorflow/import.h"
#include "graph/import/tensorflow/resources.h"
#include "graph/import/tensorflow/translator.h"
#include "graph/limits.h"
#include "graph/ops/core.h"

namespace sluice::tensorflow {

#define SLUICE_LOWERING_FAMILY(Name) void Add##Name##Lowerings(LoweringTable&);
#include "graph/import/tensorflow/lowerings.inc"
#undef SLUICE_LOWERING_FAMILY

namespace {

template <typename T>
T FirstOr(const std::vector<T>& values, T fallback) {
  return values.empty() ? fallback : values.front();
}

// The length of a list argument, from an integer attr or a list of types.
int64_t ListLength(const AttrDef* attr) {
  if (attr == nullptr) return 0;
  if (attr->ints.size() == 1) {
    return std::clamp<int64_t>(attr->ints[0], 0, kMaxOutputs);
  }
  return std::ssize(attr->types);
}

}  // namespace

NodeContext::NodeContext(const NodeDef& node, absl::string_view function,
                         Outputs inputs, Outputs controls,
                         Translator& translator)
    : node_(node),
      function_(function),
      inputs_(std::move(inputs)),
      controls_(std::move(controls)),
      translator_(translator),
      builder_(translator.builder()) {}

Output NodeContext::input(int64_t i) const {
  return i >= 0 && i < num_inputs() ? inputs_[i] : Output();
}

absl::StatusOr<Outputs> NodeContext::InputRange(int64_t begin,
                                                int64_t count) const {
  if (begin < 0 || count < 0 || count > num_inputs() - begin) {
    return Invalid("its ", num_inputs(), " inputs do not fit its attributes");
  }
  return Outputs(inputs_.begin() + begin, inputs_.begin() + begin + count);
}

const AttrDef& NodeContext::Attr(absl::string_view name) const {
  static const auto* const kAbsent = new AttrDef;
  const AttrDef* attr = node_.FindAttr(name);
  return attr ? *attr : *kAbsent;
}

int64_t NodeContext::Int(absl::string_view name, int64_t fallback) const {
  return FirstOr(Attr(name).ints, fallback);
}

float NodeContext::Float(absl::string_view name, float fallback) const {
  return FirstOr(Attr(name).floats, fallback);
}

std::string NodeContext::String(absl::string_view name,
                                absl::string_view fallback) const {
  return FirstOr(Attr(name).strings, std::string{fallback});
}

DType NodeContext::Type(absl::string_view name, DType fallback) const {
  return FirstOr(Attr(name).types, fallback);
}

TensorInfo NodeContext::ShapeAttr(absl::string_view name) const {
  return FirstOr(Attr(name).shapes, TensorInfo());
}

absl::StatusOr<Tensor> NodeContext::TensorAttr(absl::string_view name) const {
  const auto& tensors = Attr(name).tensors;
  if (tensors.empty()) return Invalid("attribute '", name, "' is missing");
  return tensors.front()->Get();
}

absl::Span<const int64_t> NodeContext::Ints(absl::string_view name) const {
  return Attr(name).ints;
}

absl::Span<const float> NodeContext::Floats(absl::string_view name) const {
  return Attr(name).floats;
}

absl::Span<const std::string> NodeContext::Strings(
    absl::string_view name) const {
  return Attr(name).strings;
}

absl::Span<const DType> NodeContext::Types(absl::string_view name) const {
  return Attr(name).types;
}

absl::Span<const TensorInfo> NodeContext::Shapes(absl::string_view name) const {
  return Attr(name).shapes;
}

absl::Status NodeContext::SetOutputs(Outputs outputs) {
  outputs_ = std::move(outputs);
  return absl::OkStatus();
}

absl::Status NodeContext::Emit(const Op& op, absl::Span<const Output> inputs,
                               Attrs attrs) {
  return SetOutputs(builder_.AllOutputs(Add(op, inputs, std::move(attrs))));
}

Output NodeContext::Resource(absl::FunctionRef<ObjectPtr()> create) const {
  const Tensor handle = translator_.resources().FindOrCreate(
      ResourceName(node_, function_), create);
  return Add(ops::kConst, {}, {{"value", handle}});
}

absl::StatusOr<std::string> NodeContext::AssetPath(Output filename) const {
  const Tensor* name = builder_.value(filename);
  if (name == nullptr || name->values<std::string>().size() != 1) {
    return Unsupported("a file name that is not one constant string");
  }
  if (translator_.resources().folder().empty()) {
    return Unsupported("reading a file outside a SavedModel");
  }
  return PathInside(translator_.resources().folder(),
                    *name->data<std::string>());
}

absl::StatusOr<Outputs> NodeContext::LowerAs(absl::string_view op,
                                             Outputs inputs) const {
  const LoweringTable::Row* row = FindLowering(op);
  if (row == nullptr) return Unsupported("as ", op);
  const NodeDef other{node_.name, std::string{op}, {}, node_.attrs};
  NodeContext context(other, function_, std::move(inputs), controls_,
                      translator_);
  RETURN_IF_ERROR(row->lower(context));
  RETURN_IF_ERROR(builder_.status());
  return context.outputs();
}

Lowering Direct(const Op& op, Attrs attrs) {
  return [&op, attrs = std::move(attrs)](NodeContext& c) {
    return c.Emit(op, c.inputs(), attrs);
  };
}

void LoweringTable::Add(absl::string_view op, Lowering lower,
                        absl::string_view outputs) {
  rows_.push_back({std::string{op}, std::move(lower), std::string{outputs}});
}

void LoweringTable::AddStructural(absl::string_view op, Lowering lower,
                                  absl::string_view outputs) {
  Add(op, std::move(lower), outputs);
  rows_.back().structural = true;
}

const LoweringTable& BuiltInLowerings() {
  static const auto* const kTable = [] {
    auto* table = new LoweringTable;
#define SLUICE_LOWERING_FAMILY(Name) Add##Name##Lowerings(*table);
#include "graph/import/tensorflow/lowerings.inc"
#undef SLUICE_LOWERING_FAMILY
    return table;
  }();
  return *kTable;
}

std::vector<std::string> SupportedOps() {
  std::vector<std::string> ops = {"Placeholder", "PlaceholderV2"};
  for (const auto& row : BuiltInLowerings().rows()) ops.push_back(row.op);
  std::ranges::sort(ops);
  return ops;
}

const LoweringTable::Row* FindLowering(absl::string_view op) {
  static const auto* const kRows = [] {
    auto* rows =
        new absl::flat_hash_map<absl::string_view, const LoweringTable::Row*>;
    for (const auto& row : BuiltInLowerings().rows()) {
      rows->emplace(row.op, &row);
    }
    return rows;
  }();
  const auto found = kRows->find(op);
  return found == kRows->end() ? nullptr : found->second;
}

absl::StatusOr<int64_t> FirstOutputOf(const LoweringTable::Row& row,
                                      const NodeDef& node,
                                      absl::string_view name) {
  if (row.outputs.empty()) return 0;
  int64_t position = 0;
  for (const absl::string_view argument : absl::StrSplit(row.outputs, ' ')) {
    const size_t star = argument.find('*');
    if (argument.substr(0, star) == name) return position;
    position += star == absl::string_view::npos
                    ? 1
                    : ListLength(node.FindAttr(argument.substr(star + 1)));
  }
  return Invalid(row.op, " has no output named '", name, "'");
}

}  // namespace sluice::tensorflow

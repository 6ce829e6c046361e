#include "graph/import/tensorflow/lowering.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"
#include "graph/base/files.h"
#include "graph/base/limits.h"
#include "graph/core_ops.h"
#include "graph/import/tensorflow/import.h"
#include "graph/import/tensorflow/resources.h"
#include "graph/import/tensorflow/translator.h"

namespace sluice::tensorflow {

#define SLUICE_LOWERING_FAMILY(Name) void Add##Name##Lowerings(LoweringTable&);
#include "graph/import/tensorflow/families.inc"
#undef SLUICE_LOWERING_FAMILY

namespace {

// The length of a list argument, from an integer attr or a list of types.
absl::StatusOr<int64_t> ListLength(const AttrDef* attr) {
  if (attr == nullptr) return 0;
  if (!attr->placeholder.empty()) {
    return Unsupported("a number of outputs that the caller sets");
  }
  if (attr->ints.size() == 1) {
    return std::clamp<int64_t>(attr->ints[0], 0, kMaxOutputs);
  }
  return std::ssize(attr->types);
}

}  // namespace

NodeContext::NodeContext(const NodeDef& node, absl::string_view function,
                         const Bindings* bindings, Outputs inputs,
                         Outputs controls, Translator& translator)
    : NodeAttrs(node, bindings),
      op_(&node.op),
      function_(function),
      inputs_(std::move(inputs)),
      inputs_read_(inputs_.size()),
      controls_(std::move(controls)),
      translator_(translator),
      builder_(translator.builder()) {}

Output NodeContext::Peek(int64_t i) const {
  return i >= 0 && i < num_inputs() ? inputs_[i] : Output();
}

void NodeContext::IgnoreInputs(int64_t begin, int64_t count) const {
  for (int64_t i = std::max<int64_t>(begin, 0);
       i < num_inputs() && i - begin < count; ++i) {
    inputs_read_[i] = true;
  }
}

const Outputs& NodeContext::inputs() const {
  IgnoreInputs(0, num_inputs());
  return inputs_;
}

Output NodeContext::input(int64_t i) const {
  IgnoreInputs(i);
  return Peek(i);
}

absl::StatusOr<Outputs> NodeContext::InputRange(int64_t begin,
                                                int64_t count) const {
  if (begin < 0 || count < 0 || count > num_inputs() - begin) {
    return Invalid("its ", num_inputs(), " inputs do not fit its attributes");
  }
  IgnoreInputs(begin, count);
  return Outputs(inputs_.begin() + begin, inputs_.begin() + begin + count);
}

absl::Status NodeContext::Verdict(const absl::Status& status) const {
  // Whatever else went wrong may have come of a fallback.
  RETURN_IF_ERROR(attr_status());
  RETURN_IF_ERROR(builder_.status());
  RETURN_IF_ERROR(status);
  RETURN_IF_ERROR(CheckAttrsRead());
  for (int i = 0; i < num_inputs(); ++i) {
    if (!inputs_read_[i]) return Unsupported("input ", i);
  }
  return absl::OkStatus();
}

absl::Status NodeContext::SetOutputs(Outputs outputs) {
  outputs_ = std::move(outputs);
  return absl::OkStatus();
}

absl::Status NodeContext::Emit(const Op& op, absl::Span<const Output> inputs,
                               Attrs attrs) {
  return SetOutputs(builder_.AllOutputs(Add(op, inputs, std::move(attrs))));
}

Output NodeContext::Resource(const std::string& name,
                             absl::FunctionRef<ObjectPtr()> create) const {
  const Tensor handle = translator_.resources().FindOrCreate(name, create);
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
                                             Outputs inputs) {
  const LoweringTable::Row* row = FindLowering(op);
  if (row == nullptr) return Unsupported("as ", op);
  NodeContext context = *this;
  context.op_ = &row->op;
  context.inputs_read_.assign(inputs.size(), false);
  context.inputs_ = std::move(inputs);
  const absl::Status status = row->lower(context);
  NodeAttrs::operator=(context);
  RETURN_IF_ERROR(status);
  RETURN_IF_ERROR(builder_.status());
  return context.outputs();
}

Lowering Direct(const Op& op, Attrs attrs) {
  return [&op, attrs = std::move(attrs)](NodeContext& c) {
    return c.Emit(op, c.inputs(), attrs);
  };
}

Lowering Ignoring(const char* attr, Lowering lower) {
  return [attr, lower = std::move(lower)](NodeContext& c) {
    c.Ignore({attr});
    return lower(c);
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
#include "graph/import/tensorflow/families.inc"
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
    int64_t length = 1;
    if (star != absl::string_view::npos) {
      ASSIGN_OR_RETURN(length,
                       ListLength(node.FindAttr(argument.substr(star + 1))));
    }
    position += length;
  }
  return Invalid(row.op, " has no output named '", name, "'");
}

}  // namespace sluice::tensorflow

#include "graph/import/tensorflow/node_context.h"

#include <algorithm>
#include <utility>

#include "graph/base/files.h"
#include "graph/core_ops.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/import/tensorflow/translator.h"

namespace sluice::tensorflow {

namespace {

// No op has to read these. Those with a leading underscore never get this far.
constexpr absl::string_view kInert[] = {
    // They repeat the number and the dtypes of the inputs, as do the types
    // whose names start with T.
    "N", "U", "SrcT", "Index", "index_type", "shape_type", "dtype",
    "element_dtype",
    // Hints on where and how to compute. Every write is atomic anyway.
    "use_locking", "use_cudnn_on_gpu", "allowed_devices", "config",
    "config_proto", "executor_type", "a_is_sparse", "b_is_sparse",
    // They concern gradients alone.
    "grad_a", "grad_b", "grad_x", "grad_y", "sparse_gradient"};

size_t CountValues(const AttrDef& attr) {
  return attr.ints.size() + attr.floats.size() + attr.strings.size() +
         attr.types.size() + attr.shapes.size() + attr.tensors.size();
}

bool IsInert(const AttrDef& attr) {
  return (attr.name.starts_with('T') &&
          CountValues(attr) == attr.types.size()) ||
         std::ranges::count(kInert, absl::string_view(attr.name)) > 0;
}

const AttrDef* Find(absl::Span<const AttrDef> attrs, const std::string& name) {
  const auto* found = std::ranges::find(attrs, name, &AttrDef::name);
  return found == attrs.end() ? nullptr : found;
}

std::vector<absl::string_view> AttributesToRead(const NodeDef& node) {
  std::vector<absl::string_view> names;
  for (const AttrDef& attr : node.attrs) {
    if (!IsInert(attr)) names.emplace_back(attr.name);
  }
  return names;
}

template <typename T>
AttributeView::As<T> ViewOf(const AttrDef& attr, const std::vector<T>& values) {
  if (CountValues(attr) != values.size()) return {};
  return {.single = values.size() == 1 ? values.data() : nullptr,
          .list = values};
}

}  // namespace

NodeContext::NodeContext(const NodeDef& node, absl::string_view function,
                         const Bindings* bindings, Outputs inputs,
                         Outputs controls, Translator& translator)
    : LoweringContext(translator.builder(), std::move(inputs),
                      AttributesToRead(node)),
      node_(node),
      op_(&node.op),
      function_(function),
      bindings_(bindings),
      controls_(std::move(controls)),
      translator_(translator) {}

NodeContext::Bound NodeContext::Bind(absl::string_view name) {
  Ignore({name});
  const AttrDef* attr = node_.FindAttr(name);
  const Bindings* bindings = bindings_;
  while (attr && !attr->placeholder.empty()) {
    const std::string& wanted = attr->placeholder;
    attr = bindings ? Find(bindings->call.attrs, wanted) : nullptr;
    if (bindings && !attr) attr = Find(bindings->defaults, wanted);
    if (attr == nullptr) {
      Note(Invalid("attribute '", name, "' stands for '", wanted,
                   "', which no caller sets"));
      return {};
    }
    bindings = bindings->call.bindings;
  }
  return {.attr = attr, .bindings = bindings};
}

std::optional<AttributeView> NodeContext::FindAttribute(
    absl::string_view name) {
  const AttrDef* attr = Bind(name).attr;
  if (attr == nullptr) return std::nullopt;
  return AttributeView{.ints = ViewOf(*attr, attr->ints),
                       .floats = ViewOf(*attr, attr->floats),
                       .strings = ViewOf(*attr, attr->strings)};
}

const AttrDef& NodeContext::Raw(absl::string_view name) {
  static const auto* const kAbsent = new AttrDef;
  const AttrDef* attr = Bind(name).attr;
  return attr ? *attr : *kAbsent;
}

template <typename T>
absl::Span<const T> NodeContext::ListOf(absl::string_view name,
                                        std::vector<T> AttrDef::*values,
                                        bool required) {
  if (required && !Has(name)) NoteMissing(name);
  const AttrDef& attr = Raw(name);
  if (CountValues(attr) != (attr.*values).size()) NoteWrongType(name);
  return attr.*values;
}

template <typename T>
T NodeContext::OneOf(absl::string_view name, std::vector<T> AttrDef::*values,
                     const std::optional<T>& fallback) {
  const absl::Span<const T> list = ListOf(name, values, !fallback);
  if (list.size() == 1) return list.front();
  if (Has(name)) NoteWrongType(name);
  return fallback.value_or(T());
}

DType NodeContext::Type(absl::string_view name, std::optional<DType> fallback) {
  return OneOf(name, &AttrDef::types, fallback);
}

absl::Status NodeContext::UnsupportedType(absl::string_view name) {
  return Unsupported(name, " ", TypeName(Raw(name).type_number));
}

TensorInfo NodeContext::ShapeAttr(absl::string_view name,
                                  const std::optional<TensorInfo>& fallback) {
  return OneOf(name, &AttrDef::shapes, fallback);
}

absl::StatusOr<Tensor> NodeContext::TensorAttr(absl::string_view name) {
  const auto tensors = ListOf(name, &AttrDef::tensors, /*required=*/true);
  if (!tensors.empty()) return tensors.front()->Get();
  NoteMissing(name);
  return status();
}

absl::Span<const DType> NodeContext::Types(absl::string_view name) {
  return ListOf(name, &AttrDef::types, /*required=*/true);
}

absl::Span<const DType> NodeContext::TypesOrNone(absl::string_view name) {
  return ListOf(name, &AttrDef::types, /*required=*/false);
}

absl::Span<const TensorInfo> NodeContext::Shapes(absl::string_view name) {
  return ListOf(name, &AttrDef::shapes, /*required=*/true);
}

absl::Span<const TensorInfo> NodeContext::ShapesOrNone(absl::string_view name) {
  return ListOf(name, &AttrDef::shapes, /*required=*/false);
}

std::vector<Callee> NodeContext::Functions(absl::string_view name) {
  const absl::Span<const std::string> names = Strings(name);
  const auto [attr, bindings] = Bind(name);
  std::vector<Callee> callees;
  for (size_t i = 0; i < names.size(); ++i) {
    callees.push_back({.name = names[i], .bindings = bindings});
    if (i < attr->function_attrs.size()) {
      callees.back().attrs = attr->function_attrs[i];
    }
  }
  return callees;
}

Callee NodeContext::Function(absl::string_view name) {
  const std::vector<Callee> callees = Functions(name);
  if (callees.size() == 1) return callees.front();
  NoteWrongType(name);
  return {};
}

Callee NodeContext::OpAsFunction() {
  IgnoreAllAttributes();
  return {.name = node_.op, .attrs = node_.attrs, .bindings = bindings_};
}

Value NodeContext::Resource(const std::string& name,
                            absl::FunctionRef<ObjectPtr()> create) {
  // A node at fault must not define the object for the others.
  if (!status().ok()) return StandIn();
  const Tensor handle = translator_.resources().FindOrCreate(name, create);
  return Add(ops::kConst({.value = handle}), {});
}

absl::StatusOr<std::string> NodeContext::AssetPath(Value filename) const {
  const Tensor* name = filename.constant();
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
  const std::string* own = std::exchange(op_, &row->op);
  absl::StatusOr<Outputs> outputs =
      LowerWithInputs(std::move(inputs), [&] { return row->lower(*this); });
  op_ = own;
  return outputs;
}

}  // namespace sluice::tensorflow

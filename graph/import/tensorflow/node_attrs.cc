#include "graph/import/tensorflow/node_attrs.h"

#include <algorithm>

#include "graph/base/status.h"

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

}  // namespace

NodeAttrs::Bound NodeAttrs::Read(absl::string_view name) const {
  static const auto* const kAbsent = new AttrDef;
  const AttrDef* attr = node_->FindAttr(name);
  if (attr == nullptr) return {kAbsent, nullptr};
  read_[attr - node_->attrs.data()] = true;
  const Bindings* bindings = bindings_;
  while (!attr->placeholder.empty()) {
    const std::string& wanted = attr->placeholder;
    attr = bindings ? Find(bindings->call.attrs, wanted) : nullptr;
    if (bindings && !attr) attr = Find(bindings->defaults, wanted);
    if (attr == nullptr) {
      status_.Update(Invalid("attribute '", name, "' stands for '", wanted,
                             "', which no caller sets"));
      return {kAbsent, nullptr};
    }
    bindings = bindings->call.bindings;
  }
  return {attr, bindings};
}

const AttrDef& NodeAttrs::Raw(absl::string_view name) const {
  return *Read(name).attr;
}

template <typename T>
absl::Span<const T> NodeAttrs::List(absl::string_view name,
                                    std::vector<T> AttrDef::*values,
                                    const char* kind) const {
  const AttrDef& attr = Raw(name);
  if (CountValues(attr) != (attr.*values).size()) {
    status_.Update(Invalid("attribute '", name, "' must be of type ", kind));
  }
  return attr.*values;
}

template <typename T>
T NodeAttrs::One(absl::string_view name, absl::Span<const T> values,
                 T fallback) const {
  if (values.size() == 1) return values.front();
  if (Has(name)) {
    status_.Update(Invalid("attribute '", name, "' must have one value, not ",
                           values.size()));
  }
  return fallback;
}

absl::Span<const int64_t> NodeAttrs::Ints(absl::string_view name) const {
  return List(name, &AttrDef::ints, "int or bool");
}

absl::Span<const float> NodeAttrs::Floats(absl::string_view name) const {
  return List(name, &AttrDef::floats, "float");
}

absl::Span<const std::string> NodeAttrs::Strings(absl::string_view name) const {
  return List(name, &AttrDef::strings, "string or func");
}

absl::Span<const DType> NodeAttrs::Types(absl::string_view name) const {
  return List(name, &AttrDef::types, "type");
}

absl::Span<const TensorInfo> NodeAttrs::Shapes(absl::string_view name) const {
  return List(name, &AttrDef::shapes, "shape");
}

std::vector<Callee> NodeAttrs::Functions(absl::string_view name) const {
  const auto [attr, bindings] = Read(name);
  std::vector<Callee> callees;
  for (const std::string& function : Strings(name)) {
    callees.push_back({function, {}, bindings});
  }
  for (size_t i = 0; i < attr->function_attrs.size(); ++i) {
    callees[i].attrs = attr->function_attrs[i];
  }
  return callees;
}

int64_t NodeAttrs::Int(absl::string_view name, int64_t fallback) const {
  return One(name, Ints(name), fallback);
}

float NodeAttrs::Float(absl::string_view name, float fallback) const {
  return One(name, Floats(name), fallback);
}

std::string NodeAttrs::String(absl::string_view name,
                              absl::string_view fallback) const {
  return One(name, Strings(name), std::string{fallback});
}

std::string NodeAttrs::Choice(absl::string_view name, Names known) const {
  std::string value = String(name, *known.begin());
  if (std::ranges::count(known, absl::string_view(value)) == 0) {
    status_.Update(Unsupported(name, " '", value, "'"));
  }
  return value;
}

DType NodeAttrs::Type(absl::string_view name, DType fallback) const {
  return One(name, Types(name), fallback);
}

TensorInfo NodeAttrs::ShapeAttr(absl::string_view name) const {
  return One(name, Shapes(name), TensorInfo());
}

absl::StatusOr<Tensor> NodeAttrs::TensorAttr(absl::string_view name) const {
  const auto tensors = List(name, &AttrDef::tensors, "tensor");
  if (tensors.empty()) return Invalid("attribute '", name, "' is missing");
  return tensors.front()->Get();
}

Callee NodeAttrs::Function(absl::string_view name) const {
  return One<Callee>(name, Functions(name), {});
}

Callee NodeAttrs::OpAsFunction() const {
  IgnoreAll();
  return {node_->op, node_->attrs, bindings_};
}

void NodeAttrs::Ignore(Names names) const {
  for (const absl::string_view name : names) {
    if (const AttrDef* attr = node_->FindAttr(name)) {
      read_[attr - node_->attrs.data()] = true;
    }
  }
}

absl::Status NodeAttrs::CheckAttrsRead() const {
  for (size_t i = 0; i < read_.size(); ++i) {
    if (!read_[i] && !IsInert(node_->attrs[i])) {
      return Unsupported("attribute '", node_->attrs[i].name, "'");
    }
  }
  return absl::OkStatus();
}

}  // namespace sluice::tensorflow

// Lets a plain struct be a node's Attrs, with no code of its own for comparing
// and hashing. Only the files that define ops include this.

#ifndef GRAPH_ATTRS_BOX_H_
#define GRAPH_ATTRS_BOX_H_

#include <cstdint>
#include <iterator>
#include <memory>
#include <type_traits>
#include <utility>

#include "graph/op.h"

namespace sluice {
namespace attrs_box {

struct AnyField {
  template <typename T>
  operator T() const;  // NOLINT: it stands in for any initialiser
};

template <typename Struct, typename... Fields>
constexpr int CountFields() {
  if constexpr (requires { Struct{Fields()..., AnyField()}; }) {
    return CountFields<Struct, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

template <typename T>
void AddLeaves(Attrs::Leaves& leaves, const T& value);

template <typename Struct>
void AddFields(Attrs::Leaves& leaves, const Struct& value) {
  constexpr int kCount = CountFields<Struct>();
  static_assert(kCount >= 1 && kCount <= 14);
  const auto add = [&](const auto&... fields) {
    (AddLeaves(leaves, fields), ...);
  };
#define SLUICE_FIELDS(count, ...)      \
  if constexpr (kCount == (count)) {   \
    const auto& [__VA_ARGS__] = value; \
    add(__VA_ARGS__);                  \
  }
  SLUICE_FIELDS(1, a)
  SLUICE_FIELDS(2, a, b)
  SLUICE_FIELDS(3, a, b, c)
  SLUICE_FIELDS(4, a, b, c, d)
  SLUICE_FIELDS(5, a, b, c, d, e)
  SLUICE_FIELDS(6, a, b, c, d, e, f)
  SLUICE_FIELDS(7, a, b, c, d, e, f, g)
  SLUICE_FIELDS(8, a, b, c, d, e, f, g, h)
  SLUICE_FIELDS(9, a, b, c, d, e, f, g, h, i)
  SLUICE_FIELDS(10, a, b, c, d, e, f, g, h, i, j)
  SLUICE_FIELDS(11, a, b, c, d, e, f, g, h, i, j, k)
  SLUICE_FIELDS(12, a, b, c, d, e, f, g, h, i, j, k, l)
  SLUICE_FIELDS(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  SLUICE_FIELDS(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
#undef SLUICE_FIELDS
}

template <typename T>
void AddLeaves(Attrs::Leaves& leaves, const T& value) {
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    leaves.emplace_back(static_cast<int64_t>(value));
  } else if constexpr (std::is_floating_point_v<T>) {
    leaves.emplace_back(double{value});
  } else if constexpr (std::is_same_v<T, std::string>) {
    leaves.emplace_back(absl::string_view(value));
  } else if constexpr (std::is_same_v<T, Tensor>) {
    leaves.emplace_back(&value);
  } else if constexpr (std::is_same_v<T, Dim>) {
    AddLeaves(leaves, value.is_number());
    AddLeaves(leaves, value.number());
    AddLeaves(leaves, value.formula());
  } else if constexpr (std::is_pointer_v<T>) {
    AddLeaves(leaves, reinterpret_cast<intptr_t>(value));
  } else if constexpr (requires { value.use_count(); }) {
    AddLeaves(leaves, value.get());
  } else if constexpr (requires { value.has_value(); }) {
    AddLeaves(leaves, value.has_value());
    if (value) AddLeaves(leaves, *value);
  } else if constexpr (requires {
                         std::size(value);
                         std::begin(value);
                       }) {
    AddLeaves(leaves, std::size(value));
    for (const auto& element : value) AddLeaves(leaves, element);
  } else {
    AddFields(leaves, value);
  }
}

template <typename Struct>
class Box final : public Attrs::Box {
 public:
  explicit Box(Struct value) : value_(std::move(value)) {}

  static Attrs Of(Struct&& value) {
    return Attrs(std::make_shared<Box>(std::move(value)));
  }
  static Attrs OfDefaults() { return Of({}); }

  const void* Get(const std::type_info& type) const override {
    return type == typeid(Struct) ? &value_ : nullptr;
  }
  std::shared_ptr<const Attrs::Box> Clone() const override {
    return std::make_shared<Box>(value_);
  }
  Attrs::Leaves leaves() const override {
    Attrs::Leaves leaves;
    AddFields(leaves, value_);
    return leaves;
  }
  int64_t num_outputs() const override {
    if constexpr (requires { value_.num_outputs; }) return value_.num_outputs;
    return -1;
  }

 private:
  Struct value_;
};

}  // namespace attrs_box

// const OpWith<GatherAttrs> kGather = With<GatherAttrs>({.name = ...});
template <typename Struct>
constexpr OpWith<Struct> With(Op op) {
  op.default_attrs = attrs_box::Box<Struct>::OfDefaults;
  return {op, attrs_box::Box<Struct>::Of};
}

}  // namespace sluice

#endif  // GRAPH_ATTRS_BOX_H_

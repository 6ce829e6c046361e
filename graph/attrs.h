#ifndef GRAPH_ATTRS_H_
#define GRAPH_ATTRS_H_

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "sluice/tensor.h"

namespace sluice {

// One named parameter of a node. Bools, enums and DTypes are kept as integers.
class Attr {
 public:
  using Value =
      std::variant<int64_t, double, std::string, std::vector<int64_t>, Tensor>;

  template <typename T>
  requires std::integral<T> || std::is_enum_v<T> Attr(absl::string_view name,
                                                      T value)
      : Attr(name) {
    value_ = static_cast<int64_t>(value);
  }
  Attr(absl::string_view name, double value);
  Attr(absl::string_view name, absl::string_view value);
  Attr(absl::string_view name, absl::Span<const int64_t> value);
  // Lists of floats or strings, and objects, travel as tensors.
  Attr(absl::string_view name, const Tensor& value);

  Attr(const Attr&);
  Attr(Attr&&) noexcept;
  Attr& operator=(const Attr&);
  Attr& operator=(Attr&&) noexcept;
  ~Attr();

  const std::string& name() const { return name_; }
  const Value& value() const { return value_; }

 private:
  explicit Attr(absl::string_view name);

  std::string name_;
  Value value_;
};

// A node's parameters: Attrs{{"axis", 1}, {"perm", Shape{1, 0}}}. A getter
// gives its fallback, or nothing, if the name is absent or of another type.
class Attrs {
 public:
  Attrs() = default;
  Attrs(std::initializer_list<Attr> attrs);

  // Adds or replaces.
  void Set(Attr attr);

  bool Has(absl::string_view name) const;
  int64_t Int(absl::string_view name, int64_t fallback = 0) const;
  bool Bool(absl::string_view name, bool fallback = false) const {
    return Int(name, fallback) != 0;
  }
  template <typename E>
  E Enum(absl::string_view name, E fallback = {}) const {
    return static_cast<E>(Int(name, static_cast<int64_t>(fallback)));
  }
  DType Type(absl::string_view name, DType fallback = DType::kUnknown) const {
    return Enum(name, fallback);
  }
  double Float(absl::string_view name, double fallback = 0) const;
  const std::string& String(absl::string_view name) const;
  absl::Span<const int64_t> Ints(absl::string_view name) const;
  const Tensor& GetTensor(absl::string_view name) const;

  // In order of their names.
  absl::Span<const Attr> all() const { return attrs_; }

  // Bit for bit, so that NaN equals NaN and 0 differs from -0.
  friend bool operator==(const Attrs& a, const Attrs& b);
  size_t Hash() const;

 private:
  template <typename T>
  const T* Find(absl::string_view name) const;

  std::vector<Attr> attrs_;
};

}  // namespace sluice

#endif  // GRAPH_ATTRS_H_

#ifndef GRAPH_ATTRS_H_
#define GRAPH_ATTRS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <typeinfo>
#include <utility>
#include <variant>

#include "absl/container/inlined_vector.h"
#include "absl/strings/string_view.h"
#include "sluice/tensor.h"

namespace sluice {

// A node's parameters: the struct that its op declares, or nothing. Copies
// share it. See OpWith in graph/op.h.
class Attrs {
 public:
  // The struct's fields, and theirs in turn, in order.
  using Leaf = std::variant<int64_t, double, absl::string_view, const Tensor*>;
  using Leaves = absl::InlinedVector<Leaf, 16>;

  // Holds the struct. graph/attrs_box.h has the one implementation.
  class Box {
   public:
    virtual ~Box() = default;
    // Null unless it holds that type.
    virtual const void* Get(const std::type_info& type) const = 0;
    virtual std::shared_ptr<const Box> Clone() const = 0;
    virtual Leaves leaves() const = 0;
    virtual int64_t num_outputs() const = 0;
  };

  Attrs() = default;
  explicit Attrs(std::shared_ptr<const Box> box) : box_(std::move(box)) {}

  // T must be the op's struct. Any other is a bug, and throws std::bad_cast.
  template <typename T>
  const T& As() const {
    return *static_cast<const T*>(Get(typeid(T)));
  }
  // The same, for changing this copy alone.
  template <typename T>
  T& Edit() {
    if (box_) box_ = box_->Clone();
    return const_cast<T&>(As<T>());
  }

  Leaves leaves() const { return box_ ? box_->leaves() : Leaves(); }
  // The field of that name, or -1.
  int64_t num_outputs() const { return box_ ? box_->num_outputs() : -1; }

  // For attrs of one op. Bit for bit, so that NaN equals NaN and 0 differs from
  // -0. Pointers compare by address.
  friend bool operator==(const Attrs& a, const Attrs& b);
  size_t Hash() const;

 private:
  const void* Get(const std::type_info& type) const;

  std::shared_ptr<const Box> box_;
};

}  // namespace sluice

#endif  // GRAPH_ATTRS_H_

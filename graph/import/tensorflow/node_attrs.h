// The attributes of the node being lowered, and which of them have been read.

#ifndef GRAPH_IMPORT_TENSORFLOW_NODE_ATTRS_H_
#define GRAPH_IMPORT_TENSORFLOW_NODE_ATTRS_H_

#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "graph/import/tensorflow/graph_def.h"

namespace sluice::tensorflow {

struct Bindings;

// A function, with the attributes that it is called with. Their placeholders
// are looked up in `bindings`.
struct Callee {
  absl::string_view name;
  absl::Span<const AttrDef> attrs;
  const Bindings* bindings = nullptr;
};

// What the placeholders in a function's nodes stand for during one call.
struct Bindings {
  Callee call;
  absl::Span<const AttrDef> defaults;
};

// Files leave out attributes that equal their default, so a getter gives its
// fallback, or an empty list, for one that is absent. It does so too for one of
// the wrong type, which attr_status() then reports.
class NodeAttrs {
 public:
  using Names = std::initializer_list<absl::string_view>;

  // `bindings` is null outside a function.
  NodeAttrs(const NodeDef& node, const Bindings* bindings)
      : node_(&node), bindings_(bindings), read_(node.attrs.size()) {}

  const NodeDef& node() const { return *node_; }

  // Does not count as reading it.
  bool Has(absl::string_view name) const { return node_->FindAttr(name); }
  // Of any type; empty if absent.
  const AttrDef& Raw(absl::string_view name) const;

  int64_t Int(absl::string_view name, int64_t fallback = 0) const;
  bool Bool(absl::string_view name, bool fallback = false) const {
    return Int(name, fallback) != 0;
  }
  float Float(absl::string_view name, float fallback = 0) const;
  std::string String(absl::string_view name,
                     absl::string_view fallback = "") const;
  // One of `known`, by default the first. Any other string is unsupported.
  std::string Choice(absl::string_view name, Names known) const;
  // kUnknown for a dtype that Sluice lacks; kObject for resources and variants.
  DType Type(absl::string_view name, DType fallback = DType::kUnknown) const;
  // A shape, with no dtype; unranked if absent.
  TensorInfo ShapeAttr(absl::string_view name) const;
  absl::StatusOr<Tensor> TensorAttr(absl::string_view name) const;
  Callee Function(absl::string_view name) const;

  absl::Span<const int64_t> Ints(absl::string_view name) const;
  absl::Span<const float> Floats(absl::string_view name) const;
  absl::Span<const std::string> Strings(absl::string_view name) const;
  absl::Span<const DType> Types(absl::string_view name) const;
  absl::Span<const TensorInfo> Shapes(absl::string_view name) const;
  std::vector<Callee> Functions(absl::string_view name) const;
  // The function that the node's op names, which takes all its attributes.
  Callee OpAsFunction() const;

  // For attributes that cannot change the result. Say why beside the call.
  void Ignore(Names names) const;
  void IgnoreAll() const { read_.assign(read_.size(), true); }

  // The first fault that a getter met.
  const absl::Status& attr_status() const { return status_; }
  // Unsupported if an attribute that may matter was neither read nor ignored.
  absl::Status CheckAttrsRead() const;

 private:
  struct Bound {
    const AttrDef* attr;
    const Bindings* bindings;
  };

  Bound Read(absl::string_view name) const;
  template <typename T>
  absl::Span<const T> List(absl::string_view name,
                           std::vector<T> AttrDef::*values,
                           const char* kind) const;
  template <typename T>
  T One(absl::string_view name, absl::Span<const T> values, T fallback) const;

  const NodeDef* node_;
  const Bindings* bindings_;
  mutable std::vector<bool> read_;
  mutable absl::Status status_;
};

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_NODE_ATTRS_H_

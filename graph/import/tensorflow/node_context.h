// The TensorFlow node being lowered.

#ifndef GRAPH_IMPORT_TENSORFLOW_NODE_CONTEXT_H_
#define GRAPH_IMPORT_TENSORFLOW_NODE_CONTEXT_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/import/lowering_context.h"
#include "graph/import/tensorflow/graph_def.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::tensorflow {

class Translator;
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

// Files leave out the attributes that equal their default, so a getter takes as
// its fallback the default in TensorFlow's registry, and none if there is none.
// Only a type that the inputs fix is optional regardless.
class NodeContext final : public LoweringContext {
 public:
  // Outside a function, `function` is empty and `bindings` is null.
  NodeContext(const NodeDef& node, absl::string_view function,
              const Bindings* bindings, Outputs inputs, Outputs controls,
              Translator& translator);

  const NodeDef& node() const { return node_; }
  const std::string& op() const { return *op_; }
  absl::string_view function() const { return function_; }

  // What is known of input i: a copy, since adding nodes moves the original.
  // These do not count as reading it.
  TensorInfo info(int64_t i) const { return builder().info(PeekInput(i)); }
  DType dtype(int64_t i) const { return builder().dtype(PeekInput(i)); }

  bool Has(absl::string_view name) const override {
    return node_.FindAttr(name) != nullptr;
  }
  // Of any type; empty if absent.
  const AttrDef& Raw(absl::string_view name);
  // kUnknown for a dtype that Sluice lacks; kObject for resources and variants.
  DType Type(absl::string_view name, std::optional<DType> fallback = {});
  // The refusal of the dtype that this attribute gives.
  absl::Status UnsupportedType(absl::string_view name);
  // A shape, with no dtype.
  TensorInfo ShapeAttr(absl::string_view name,
                       const std::optional<TensorInfo>& fallback = {});
  absl::StatusOr<Tensor> TensorAttr(absl::string_view name);
  Callee Function(absl::string_view name);
  absl::Span<const DType> Types(absl::string_view name);
  absl::Span<const TensorInfo> Shapes(absl::string_view name);
  std::vector<Callee> Functions(absl::string_view name);
  absl::Span<const DType> TypesOrNone(absl::string_view name);
  absl::Span<const TensorInfo> ShapesOrNone(absl::string_view name);
  // The function that the node's op names, which takes all its attributes.
  Callee OpAsFunction();

  // After a faulty node a dtype is unknown. That fails only a run that reaches
  // the node, so it is no fault here.
  Value Scalar(DType dtype, double value) override {
    return Wrap(builder().Scalar(dtype, value));
  }

  // A constant that holds the model's one object of this name, such as a table.
  // `create` is called for the first node that names it.
  Value Resource(const std::string& name,
                 absl::FunctionRef<ObjectPtr()> create);

  // The full path of the file that a constant string names, or an error if it
  // is not constant or lies outside the model's folder.
  absl::StatusOr<std::string> AssetPath(Value filename) const;

  // The outputs of this node if it had another op and other inputs.
  absl::StatusOr<Outputs> LowerAs(absl::string_view op, Outputs inputs);

  // For structural ops alone; see LoweringTable::AddStructural.
  Translator& translator() const { return translator_; }
  // The builder gives these to every node added.
  const Outputs& controls() const { return controls_; }
  // Says what a control edge from this node waits for; by default its outputs.
  void SetCompletion(Outputs nodes) { completion_ = std::move(nodes); }
  const Outputs& completion() const { return completion_; }

 private:
  struct Bound {
    const AttrDef* attr = nullptr;
    const Bindings* bindings = nullptr;
  };

  std::optional<AttributeView> FindAttribute(absl::string_view name) override;
  // Follows a placeholder to the caller's attribute. Counts as reading.
  Bound Bind(absl::string_view name);
  template <typename T>
  absl::Span<const T> ListOf(absl::string_view name,
                             std::vector<T> AttrDef::*values, bool required);
  template <typename T>
  T OneOf(absl::string_view name, std::vector<T> AttrDef::*values,
          const std::optional<T>& fallback);

  const NodeDef& node_;
  const std::string* op_;
  absl::string_view function_;
  const Bindings* bindings_;
  Outputs controls_;
  Outputs completion_;
  Translator& translator_;
};

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_NODE_CONTEXT_H_

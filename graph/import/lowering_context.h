// How an op of a model file becomes Sluice nodes, in any format. A lowering is
// a function of the node, with a row in its importer's table:
//
//   absl::Status LowerSwish(NodeContext& n) {
//     const Value x = n.input(0);
//     return n.Yield(x * Unary(ops::kSigmoid, x * n.Float("alpha", 1)));
//   }
//
// NodeContext is the importer's subclass of LoweringContext.
//
// A lowering returns Unsupported("mode 'x'") for what Sluice lacks, which is
// listed as "Op (mode 'x')", and Invalid(...) for a node that is wrong. Where
// it cannot return, it passes either to Note. So do the getters for what is
// missing or of the wrong type. They then give harmless values, and the
// lowering goes on without checking.
//
// An attribute or input that a lowering has not read is unsupported too, since
// it might change the result. One that cannot is passed to Ignore, beside the
// reason.
//
// Dtypes are known at import, but ranks and dimensions often are not, and are
// never guessed. Shape arithmetic (expressions.h) folds away once they are.

#ifndef GRAPH_IMPORT_LOWERING_CONTEXT_H_
#define GRAPH_IMPORT_LOWERING_CONTEXT_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "graph/base/status.h"
#include "graph/builder.h"

namespace sluice {

class LoweringContext;

// An Output that can take part in expressions.
class Value {
 public:
  Value() = default;
  Value(LoweringContext& node, Output output) : node_(&node), output_(output) {}

  operator Output() const { return output_; }  // NOLINT: it is one
  LoweringContext& node() const { return *node_; }
  Value WithPort(int port) const;

  // What is known at import. Adding a node may move the info.
  const TensorInfo& info() const;
  DType dtype() const { return info().dtype; }
  int rank() const { return info().rank(); }
  const Tensor* constant() const { return info().value.get(); }

  // A scalar of the same dtype.
  Value Like(double number) const;

 private:
  LoweringContext* node_ = nullptr;
  Output output_;
};

// Every way in which an attribute may be read. Any other is the wrong type.
struct AttributeView {
  template <typename T>
  struct As {
    const T* single = nullptr;
    std::optional<absl::Span<const T>> list;
  };

  As<int64_t> ints;  // and bools
  As<float> floats;
  As<std::string> strings;
};

// The node being lowered.
class LoweringContext {
 public:
  LoweringContext(const LoweringContext&) = delete;
  LoweringContext& operator=(const LoweringContext&) = delete;

  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  bool has_input(int64_t i) const { return PeekInput(i).valid(); }
  Value input(int64_t i);
  const Outputs& inputs();
  // Inputs [begin, begin + count), or an error if there are no such inputs.
  absl::StatusOr<Outputs> InputRange(int64_t begin, int64_t count);
  // Does not count as reading. Invalid if there is no such input.
  Output PeekInput(int64_t i) const;

  // Does not count as reading.
  virtual bool Has(absl::string_view name) const = 0;
  // An attribute without a fallback is required.
  int64_t Int(absl::string_view name, std::optional<int64_t> fallback = {});
  bool Bool(absl::string_view name, std::optional<bool> fallback = {});
  float Float(absl::string_view name, std::optional<float> fallback = {});
  std::string String(absl::string_view name, const char* fallback = nullptr);
  absl::Span<const int64_t> Ints(absl::string_view name);
  absl::Span<const float> Floats(absl::string_view name);
  absl::Span<const std::string> Strings(absl::string_view name);
  // For lists that may be left out.
  absl::Span<const int64_t> IntsOrNone(absl::string_view name);
  absl::Span<const float> FloatsOrNone(absl::string_view name);
  absl::Span<const std::string> StringsOrNone(absl::string_view name);
  // The position of a string among `choices`. The first is the fallback, also
  // for an empty string. Any other string is unsupported.
  int Choice(absl::string_view name,
             absl::Span<const absl::string_view> choices);

  // For what cannot change the result, whether or not the node has it.
  void Ignore(std::initializer_list<absl::string_view> attributes);
  void IgnoreAllAttributes();
  void IgnoreInput(int64_t i) { IgnoreInputs(i, 1); }
  void IgnoreInputs(int64_t begin, int64_t count);

  // Adding nodes. Once a fault is noted, Add adds only a stand-in.
  Builder& builder() const { return builder_; }
  Value Wrap(Output output) { return {*this, output}; }
  Value Add(Operation operation, absl::Span<const Output> inputs,
            absl::Span<const Output> controls = {});
  Value Literal(const Tensor& value);
  // By default a dtype that has no numbers is a fault of this node.
  virtual Value Scalar(DType dtype, double value);
  Value IntLiteral(int64_t value);
  Value IntsLiteral(absl::Span<const int64_t> values);

  // These give the node its outputs, and return the first fault noted, if any.
  absl::Status Yield(Output output) { return Yield(Outputs{output}); }
  absl::Status Yield(Outputs outputs);
  // All outputs of the node that `output` belongs to.
  absl::Status YieldAll(Output output);
  const Outputs& outputs() const { return outputs_; }

  void Note(const absl::Status& fault) { status_.Update(fault); }
  const absl::Status& status() const { return status_; }
  // What to make of a lowering that returned `returned`, given what it noted
  // and what it left unread.
  absl::Status Verdict(const absl::Status& returned) const;

 protected:
  // An invalid Output is an input that is left out. `attributes` names those
  // that a lowering must read or ignore.
  LoweringContext(Builder& builder, Outputs inputs,
                  std::vector<absl::string_view> attributes);
  ~LoweringContext() = default;

  // Empty if the attribute has no value.
  virtual std::optional<AttributeView> FindAttribute(
      absl::string_view name) = 0;

  // For the getters of a format's own types, which call Ignore to say that they
  // have read an attribute.
  void NoteMissing(absl::string_view attribute);
  void NoteWrongType(absl::string_view attribute);
  // What stands in for a value once a fault is noted.
  Value StandIn();

  // The outputs that `lower` yields while the node has these inputs instead.
  absl::StatusOr<Outputs> LowerWithInputs(
      Outputs inputs, absl::FunctionRef<absl::Status()> lower);

 private:
  template <typename T>
  using Field = AttributeView::As<T> AttributeView::*;

  std::optional<AttributeView> Read(absl::string_view name, bool required);
  template <typename T>
  const T* Single(absl::string_view name, Field<T> field, bool required);
  template <typename T>
  absl::Span<const T> List(absl::string_view name, Field<T> field,
                           bool required);

  Builder& builder_;
  Outputs inputs_;
  std::vector<bool> input_read_;
  std::vector<absl::string_view> unread_attributes_;
  Outputs outputs_;
  absl::Status status_;
};

}  // namespace sluice

#endif  // GRAPH_IMPORT_LOWERING_CONTEXT_H_

// Making a model in code.
//
//   using Values = sluice::GraphBuilder::Values;
//   sluice::GraphBuilder g;
//   auto x = g.Input("x", sluice::DType::kFloat32, sluice::Shape{});
//   auto limit = g.Constant(sluice::Tensor::Scalar(1000.0f));
//   auto doubled = g.While(
//       {x}, [&](const auto& v) { return g.Apply("Less", {v[0], limit}); },
//       [&](const auto& v) { return Values{g.Apply("Add", {v[0], v[0]})}; });
//   g.Output("y", doubled[0]);
//   absl::StatusOr<sluice::Model> model = engine.Load(g);

#ifndef SLUICE_GRAPH_BUILDER_H_
#define SLUICE_GRAPH_BUILDER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "sluice/tensor.h"

namespace sluice {

// Calls do not fail: the first mistake is reported by Engine::Load, and a
// mismatch of shapes or dtypes by the run that reaches it.
class GraphBuilder {
 public:
  // A tensor in the graph of the builder that returned it.
  class Value {
    friend class GraphBuilder;
    int32_t node_ = -1;
    int32_t port_ = 0;
  };
  using Values = std::vector<Value>;

  GraphBuilder();
  GraphBuilder(const GraphBuilder&) = delete;
  GraphBuilder& operator=(const GraphBuilder&) = delete;
  ~GraphBuilder();

  // -1 stands for any size, and no shape for any rank.
  Value Input(const std::string& name, DType dtype,
              std::optional<Shape> shape = std::nullopt);
  // Holds a copy of the tensor.
  Value Constant(const Tensor& value);
  void Output(const std::string& name, Value value);

  // One of the ops that docs/graph-builder.md lists. Errors call the node
  // `name`.
  Value Apply(const std::string& op, const Values& inputs,
              const std::string& name = "");
  Value Cast(Value x, DType dtype);
  Value Concat(const Values& parts, int axis);

  // Runs one of two branches, which return equally many values. Like a loop,
  // they may use any value from outside. The predicate is a bool scalar.
  Values Cond(Value predicate, absl::FunctionRef<Values()> if_true,
              absl::FunctionRef<Values()> if_false);

  // Runs `body` on the variables while `test` holds, and returns their last
  // values. They may change shape.
  Values While(const Values& initial,
               absl::FunctionRef<Value(const Values&)> test,
               absl::FunctionRef<Values(const Values&)> body);

  class Impl;

 private:
  friend class Internals;

  std::unique_ptr<Impl> impl_;
};

}  // namespace sluice

#ifndef SLUICE_INSIDE_LIBRARY
#include "sluice/over_c/graph_builder.h"
#endif

#endif  // SLUICE_GRAPH_BUILDER_H_

// What a warm call of a one-op graph costs an application, which reaches the
// shared library through its C interface.

#include <benchmark/benchmark.h>
#include <sluice/graph_builder.h>
#include <sluice/sluice.h>

namespace sluice {
namespace {

void CallOfOneOp(benchmark::State& state) {
  const Shape shape = {16};
  GraphBuilder g;
  g.Output("y", g.Apply("Neg", {g.Input("x", DType::kFloat32, shape)}));
  const Callable callable = *Engine({.threads = 1}).Load(g)->Prepare({"x"}, {});
  const Tensor inputs[] = {*Tensor::Zeros(DType::kFloat32, shape)};
  Tensor outputs[1];
  if (!callable.Run(inputs, outputs).ok())
    state.SkipWithError("the run failed");
  for (auto unused : state) callable.Run(inputs, outputs).IgnoreError();
}
BENCHMARK(CallOfOneOp);

}  // namespace
}  // namespace sluice

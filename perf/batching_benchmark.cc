// Throughput and latency of a Service under callers that each send one row at a
// time to an MLP whose 48 MiB of weights take longer to read than to multiply.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "absl/time/clock.h"
#include "runtime/signatures.h"
#include "sluice/graph_builder.h"
#include "sluice/serving.h"

namespace sluice {
namespace {

constexpr int64_t kWidth = 2048;
constexpr int kLayers = 3;
constexpr absl::Duration kWarmUp = absl::Seconds(1);
constexpr absl::Duration kMeasured = absl::Seconds(3);

Tensor Scattered(const Shape& shape) {
  return MakeUpInput({.dtype = DType::kFloat32, .shape = shape}).value();
}

absl::StatusOr<Model> Mlp() {
  GraphBuilder g;
  GraphBuilder::Value x = g.Input("x", DType::kFloat32, Shape{-1, kWidth});
  for (int layer = 0; layer < kLayers; ++layer) {
    Tensor weights = Scattered({kWidth, kWidth});
    weights.mutable_data<float>()[0] = layer;  // or the layers would share them
    x = g.Apply("Relu", {g.Apply("MatMul", {x, g.Constant(weights)})});
  }
  g.Output("y", x);
  return Engine().Load(g);
}

// The sorted latencies, in milliseconds, of the requests that succeeded.
std::vector<double> Load(const Service& service, int callers,
                         absl::Duration duration) {
  const Request request = {.inputs = {{"x", Scattered({1, kWidth})}}};
  const absl::Time end = absl::Now() + duration;
  std::vector<std::vector<double>> by_caller(callers);
  std::vector<std::jthread> threads;
  for (std::vector<double>& latencies : by_caller) {
    threads.emplace_back([&] {
      for (absl::Time start; (start = absl::Now()) < end;) {
        if (!service.Run(request).ok()) return;
        latencies.push_back(absl::ToDoubleMilliseconds(absl::Now() - start));
      }
    });
  }
  threads.clear();
  std::vector<double> all;
  for (const auto& some : by_caller) {
    all.insert(all.end(), some.begin(), some.end());
  }
  std::ranges::sort(all);
  return all;
}

void Batching(benchmark::State& state) {
  const int callers = state.range(0), max_batch_size = state.range(1);
  const Service service({.max_batch_size = max_batch_size});
  const absl::StatusOr<Model> model = Mlp();
  const absl::Status status =
      model.ok() ? service.Publish(*model) : model.status();
  if (!status.ok()) return state.SkipWithError(status.ToString().c_str());
  Load(service, callers, kWarmUp);

  std::vector<double> latencies;
  for (auto _ : state) latencies = Load(service, callers, kMeasured);

  const Metrics metrics = service.metrics();
  if (metrics.failed > 0) return state.SkipWithError("a request failed");
  state.counters = {
      {"requests", {1.0 * latencies.size(), benchmark::Counter::kIsRate}},
      {"p50_ms", latencies[latencies.size() / 2]},
      {"p99_ms", latencies[latencies.size() * 99 / 100]}};
}
BENCHMARK(Batching)
    ->ArgNames({"callers", "max_batch_size"})
    ->ArgsProduct({{1, 32}, {1, 16, 32}})
    ->Iterations(1)
    ->UseRealTime()
    ->Unit(benchmark::kSecond);

}  // namespace
}  // namespace sluice

// Time and peak memory from a text GraphDef to the first result, at two sizes.

#include <benchmark/benchmark.h>

#include <fstream>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "runtime/machine.h"
#include "sluice/sluice.h"

namespace sluice {
namespace {

class GraphText {
 public:
  GraphText() {
    text_ =
        "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: "
        "DT_FLOAT } } }\n";
  }

  std::string Add(const char* op, const std::vector<std::string>& inputs,
                  const std::string& attrs = "") {
    std::string name = absl::StrCat("n", size_++);
    absl::StrAppend(&text_, "node { name: '", name, "' op: '", op, "' ", attrs);
    for (const std::string& input : inputs)
      absl::StrAppend(&text_, " input: '", input, "'");
    text_ += " }\n";
    return name;
  }

  std::string Constant(int value) {
    return Add("Const", {},
               absl::Substitute("attr { key: 'value' value { tensor { dtype: "
                                "DT_FLOAT float_val: $0 } } }",
                                value));
  }

  int64_t size() const { return size_; }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  int64_t size_ = 0;
};

std::string Chain(GraphText& g, int64_t nodes) {
  std::string y = "x";
  while (g.size() < nodes) y = g.Add("Sub", {g.Add("Tanh", {y}), "x"});
  return y;
}

std::string Wide(GraphText& g, int64_t nodes) {
  std::vector<std::string> terms;
  while (g.size() < nodes)
    terms.push_back(
        g.Add("Mul", {"x", g.Constant(static_cast<int>(g.size()))}));
  return g.Add("AddN", terms);
}

// Each is `while (y > x) y = y - x`.
std::string Loops(GraphText& g, int64_t nodes) {
  std::string y = "x";
  while (g.size() < nodes) {
    const std::string frame = absl::Substitute(
        "attr { key: 'frame_name' value { s: 'f$0' } }", g.size());
    const std::string step =
        g.Add("Enter", {"x"},
              frame + " attr { key: 'is_constant' value { b: true } }");
    const std::string start = g.Add("Enter", {y}, frame);
    const std::string merge =
        g.Add("Merge", {start, absl::StrCat("n", g.size() + 4)});
    const std::string fork =
        g.Add("Switch", {merge, g.Add("Greater", {merge, step})});
    g.Add("NextIteration", {g.Add("Sub", {fork + ":1", step})});
    y = g.Add("Exit", {fork});
  }
  return y;
}

double StatusMegabytes(const std::string& key) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != key) {
  }
  double kilobytes = 0;
  status >> kilobytes;
  return kilobytes / 1024;
}

void Compile(benchmark::State& state,
             std::string (*make)(GraphText&, int64_t)) {
  GraphText graph;
  const std::string output = make(graph, state.range(0));
  const Engine engine({.threads = 2});
  ReturnFreedMemory();
  std::ofstream("/proc/self/clear_refs") << "5";  // resets VmHWM
  const double before = StatusMegabytes("VmRSS:");
  for (auto unused : state) {
    absl::StatusOr<Model> model =
        engine.Load(graph.text(), ModelFormat::kGraphDefText);
    const absl::Status status =
        model.ok()
            ? model->Run({{"x", Tensor::Scalar(1.0f)}}, {output}).status()
            : model.status();
    state.PauseTiming();
    model = absl::CancelledError();  // Unloading is no part of compiling.
    ReturnFreedMemory();
    state.ResumeTiming();
    if (!status.ok()) state.SkipWithError(status.ToString().c_str());
  }
  state.counters["peak_MB"] = StatusMegabytes("VmHWM:") - before;
}

void Sizes(benchmark::internal::Benchmark* benchmark) {
  benchmark->Arg(10'000)->Arg(100'000)->Iterations(2)->Unit(
      benchmark::kMillisecond);
}
BENCHMARK_CAPTURE(Compile, chain, Chain)->Apply(Sizes);
BENCHMARK_CAPTURE(Compile, wide, Wide)->Apply(Sizes);
BENCHMARK_CAPTURE(Compile, loops, Loops)->Apply(Sizes);

}  // namespace
}  // namespace sluice

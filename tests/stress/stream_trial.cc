#include "tests/stress/stream_trial.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "runtime/model.h"
#include "tests/stress/dice.h"
#include "tests/stress/judge.h"

namespace sluice::stress {
namespace {

constexpr int kSteps = 8;

class GraphSource final : public ModelSource {
 public:
  explicit GraphSource(Graph graph) : graph_(std::move(graph)) {
    for (const auto& [name, output] : graph_.feeds)
      signature_.inputs.push_back({name, graph_.info(output)});
    for (const auto& [name, output] : graph_.fetches)
      signature_.outputs.push_back({name, graph_.info(output)});
  }

  absl::Span<const SourceSignature> signatures() const override {
    return {&signature_, 1};
  }

  absl::StatusOr<Extraction> Extract(
      const ExtractRequest& request) const override {
    Extraction extraction{graph_};
    extraction.graph.feeds = Pick(graph_.feeds, request.feeds);
    extraction.graph.fetches = Pick(graph_.fetches, request.fetches);
    return extraction;
  }

 private:
  static std::vector<NamedOutput> Pick(const std::vector<NamedOutput>& all,
                                       const std::vector<std::string>& names) {
    std::vector<NamedOutput> picked;
    picked.reserve(names.size());
    for (const std::string& name : names)
      picked.push_back(*std::ranges::find(all, name, &NamedOutput::name));
    return picked;
  }

  Graph graph_;
  SourceSignature signature_;
};

struct Tracked {
  Stream stream;
  // What it must hold, by name.
  std::map<std::string, Tensor> state;
};

class StreamTrial {
 public:
  StreamTrial(const Case& c, uint64_t seed) : case_(c), dice_(seed) {
    for (const NamedOutput& fetch : c.graph.fetches) {
      outputs_.push_back(fetch.name);
      if (fetch.name == kGrowingState || fetch.name == kRecurrentState)
        options_.state[fetch.name] = fetch.name;
    }
  }

  std::string Run(Graph graph, const Compiler& compiler) {
    if (options_.state.empty()) return {};
    const Model model =
        Model::Impl::Create(compiler.engine,
                            std::make_unique<GraphSource>(std::move(graph)),
                            {.optimize = compiler.optimize})
            .value();
    std::vector<Tracked> streams = {{model.NewStream(options_).value()}};
    for (int step = 0; step < kSteps; ++step) {
      Tracked& chosen = streams[dice_.Below(std::ssize(streams))];
      const std::string mismatch = Step(chosen);
      if (!mismatch.empty())
        return absl::StrCat(mismatch, ", in step ", step, " of a stream");
      if (dice_.Percent(25))
        streams.push_back({chosen.stream.Fork().value(), chosen.state});
    }
    return {};
  }

 private:
  // The code with which the step may then fail.
  std::optional<absl::StatusCode> Disturb(RunOptions& options) {
    if (dice_.Percent(60)) return std::nullopt;
    if (dice_.Percent(50)) {
      options.memory_limit = size_t{1} << dice_.Between(4, 14);
      return absl::StatusCode::kResourceExhausted;
    }
    options.deadline = absl::Now() + absl::Microseconds(dice_.Below(100));
    return absl::StatusCode::kDeadlineExceeded;
  }

  std::string Step(Tracked& tracked) {
    Request request{dice_.From(case_.requests).feeds};
    std::vector<NamedTensor> inputs;
    for (size_t i = 0; i < request.feeds.size(); ++i) {
      const std::string& name = case_.graph.feeds[i].name;
      if (tracked.state.contains(name) && dice_.Percent(90)) {
        request.feeds[i] = tracked.state[name];
      } else {
        inputs.push_back({name, request.feeds[i].Clone()});
      }
    }
    auto outcomes = Interpret(case_.graph, request.feeds);
    if (!outcomes) return {};
    request.outcomes = *std::move(outcomes);

    RunOptions options;
    const std::optional<absl::StatusCode> fault = Disturb(options);
    const auto outputs = tracked.stream.Run(inputs, outputs_, options);
    if (outputs.status().code() == fault) return {};
    std::vector<Tensor> results;
    for (const auto& [name, tensor] :
         outputs.value_or(std::vector<NamedTensor>())) {
      results.push_back(tensor);
      // Once judged, it is right, and rounding errors do not pile up.
      if (options_.state.contains(name)) tracked.state[name] = tensor.Clone();
    }
    return Judge(case_.graph, request, outputs.status(), results);
  }

  const Case& case_;
  Dice dice_;
  std::vector<std::string> outputs_;
  StreamOptions options_;
};

}  // namespace

std::string TryStreams(const Case& c, Graph graph, const Compiler& compiler,
                       uint64_t seed) {
  return StreamTrial(c, seed).Run(std::move(graph), compiler);
}

}  // namespace sluice::stress

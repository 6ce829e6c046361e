#include "runtime/other_shapes.h"

#include <algorithm>
#include <utility>

#include "graph/base/limits.h"
#include "runtime/boundary.h"
#include "runtime/callable.h"

namespace sluice {
namespace {

constexpr size_t kMostStandIns = 4;

}  // namespace

OtherShapes::OtherShapes(std::shared_ptr<Compiler> compiler,
                         std::shared_ptr<const ModelSource> source,
                         ExtractRequest request)
    : compiler_(std::move(compiler)),
      source_(std::move(source)),
      request_(std::move(request)) {}

bool OtherShapes::AreNeeded(const Graph& graph,
                            absl::Span<const Tensor> inputs) {
  bool needed = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorInfo& declared = graph.info(graph.feeds[i].output);
    if (Admits(declared, inputs[i])) continue;
    if (inputs[i].dtype() != declared.dtype || inputs[i].rank() > kMaxRank) {
      return false;
    }
    needed = true;
  }
  return needed;
}

OtherShapes::StandIn OtherShapes::For(absl::Span<const Tensor> inputs) {
  if (std::optional<StandIn> known = Find(inputs)) return *std::move(known);
  return Compiling([&]() -> StandIn {
    const std::lock_guard compiling(compile_mutex_);
    if (std::optional<StandIn> known = Find(inputs)) return *std::move(known);
    std::vector<int> ranks;
    for (const Tensor& input : inputs) ranks.push_back(input.rank());
    StandIn stand_in = Compile(ranks);
    if (absl::IsResourceExhausted(stand_in.status())) return stand_in;
    const std::lock_guard lock(mutex_);
    if (entries_.size() == kMostStandIns) entries_.pop_back();
    entries_.insert(entries_.begin(), {std::move(ranks), stand_in});
    return stand_in;
  });
}

std::optional<OtherShapes::StandIn> OtherShapes::Find(
    absl::Span<const Tensor> inputs) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return std::ranges::equal(entry.ranks, inputs, {}, {}, &Tensor::rank);
  });
  if (found == entries_.end()) return std::nullopt;
  std::rotate(entries_.begin(), found, found + 1);
  return entries_.front().stand_in;
}

OtherShapes::StandIn OtherShapes::Compile(const std::vector<int>& ranks) const {
  ExtractRequest request = request_;
  request.feed_ranks = ranks;
  ASSIGN_OR_RETURN(Extraction extraction, source_->Extract(request));
  return Callable::Impl::Create(compiler_, std::move(extraction));
}

void OtherShapes::Clear() {
  const std::lock_guard lock(mutex_);
  entries_.clear();
}

}  // namespace sluice

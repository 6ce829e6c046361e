#ifndef RUNTIME_OTHER_SHAPES_H_
#define RUNTIME_OTHER_SHAPES_H_

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "graph/base/fork.h"
#include "graph/import/model_source.h"
#include "sluice/sluice.h"

namespace sluice {

struct Compiler;

// A Callable's stand-ins for inputs that break the shapes its model declares,
// where the format allows that. Importers and passes rely on a declared shape,
// so each stand-in is extracted anew, knowing only the inputs' true ranks.
// Thread-safe.
class OtherShapes {
 public:
  using StandIn = absl::StatusOr<std::shared_ptr<Callable::Impl>>;

  OtherShapes(std::shared_ptr<Compiler> compiler,
              std::shared_ptr<const ModelSource> source,
              ExtractRequest request);

  // Whether some of `inputs` do not fit the graph's feeds, in shape alone.
  static bool AreNeeded(const Graph& graph, absl::Span<const Tensor> inputs);

  StandIn For(absl::Span<const Tensor> inputs);
  void Clear();

 private:
  struct Entry {
    std::vector<int> ranks;
    StandIn stand_in;  // A failure is kept too, since it took as long.
  };

  std::optional<StandIn> Find(absl::Span<const Tensor> inputs);
  StandIn Compile(const std::vector<int>& ranks) const;

  const std::shared_ptr<Compiler> compiler_;
  const std::shared_ptr<const ModelSource> source_;
  const ExtractRequest request_;
  std::mutex compile_mutex_;
  ForkSafeMutex mutex_;
  std::vector<Entry> entries_;  // most recently used first
};

}  // namespace sluice

#endif  // RUNTIME_OTHER_SHAPES_H_

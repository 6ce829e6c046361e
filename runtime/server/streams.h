#ifndef RUNTIME_SERVER_STREAMS_H_
#define RUNTIME_SERVER_STREAMS_H_

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "runtime/server/inference.h"
#include "runtime/server/workers.h"
#include "runtime/state_pairs.h"
#include "scheduler/run/memory_budget.h"
#include "sluice/serving.h"

namespace sluice::server {

struct StreamLimits {
  int max_streams = 0;
  absl::Duration idle_timeout;
  // By model, for those whose names do not show their state.
  std::map<std::string, StreamOptions> states;
};

// The streams that are open, and their state. A stream's steps run one at a
// time, in the order they came, on the version that its first step ran on. A
// step that fails leaves the state as it was. Thread-safe.
class Streams {
 public:
  // The state counts against `memory` as well as against budget().
  Streams(StreamLimits limits, Repository repository, MemoryBudget& memory,
          Workers& workers);
  ~Streams();

  // Unless this fails, `caller` will be finished.
  absl::Status Step(Inference inference, std::shared_ptr<Caller> caller);

  void CloseIdle();

  // Which of the model's outputs become which inputs.
  absl::StatusOr<StatePairs> PairsOf(const std::string& name,
                                     const Model& model) const;

  std::map<std::string, int> CountByModel() const;
  absl::Duration idle_timeout() const { return limits_.idle_timeout; }
  MemoryBudget& budget() { return budget_; }

 private:
  struct Open;
  struct Turn;
  struct Lane;
  using Key = std::pair<std::string, std::string>;  // the model and the id

  // Each works on the turn at the front of the lane, on one of the workers. A
  // Service waits for its threads as it goes, so none of them may drop an Open.
  void Advance(Lane& lane) noexcept;
  absl::Status Begin(Lane& lane, Turn& turn);
  absl::Status Commit(Lane& lane, Turn& turn);
  void Leave(Lane& lane, const absl::Status& status) noexcept;

  absl::StatusOr<std::unique_ptr<Open>> Start(const ModelAddress& address);
  absl::Status NotOpen(const Key& key) const;

  const StreamLimits limits_;
  const Repository repository_;
  MemoryBudget& memory_;
  Workers& workers_;
  MemoryBudget budget_{"streams", 0};

  mutable std::mutex mutex_;
  absl::flat_hash_map<Key, std::unique_ptr<Lane>> lanes_;
};

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_STREAMS_H_

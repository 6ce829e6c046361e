#ifndef RUNTIME_ENGINE_H_
#define RUNTIME_ENGINE_H_

#include <memory>
#include <string>

#include "runtime/sweeper.h"
#include "scheduler/plan/prepared_graph.h"
#include "scheduler/run/memory_budget.h"
#include "scheduler/run/workers.h"
#include "sluice/sluice.h"

namespace sluice {

class Engine::Impl : public std::enable_shared_from_this<Impl> {
 public:
  explicit Impl(int threads) : workers(threads) {
    plan_options.grain_ns =
        workers.threads() > 1 ? kDefaultGrainNs : kSerialGrain;
    plan_options.threads = workers.threads();
  }

  // For all its runs together. The server sets one, before it loads a model.
  std::shared_ptr<MemoryBudget> budget;
  Workers workers;
  Sweeper sweeper;
  // Tests set other grains, before they load a model.
  PlanOptions plan_options;
};

// Like Engine::Load, whatever the file's name.
absl::StatusOr<Model> LoadFile(const Engine& engine, const std::string& path,
                               ModelFormat format, const LoadOptions& options);

}  // namespace sluice

#endif  // RUNTIME_ENGINE_H_

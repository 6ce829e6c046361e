#include "runtime/serving/revival.h"

#include <atomic>
#include <mutex>
#include <set>
#include <utility>

#include "graph/base/fork.h"

namespace sluice::serving {
namespace {

constinit ForkSafeMutex mutex;
constinit std::atomic<int> revived_generation = 0;

// Needs the lock.
std::set<const Revival*>& All() {
  static auto* const kAll = new std::set<const Revival*>;
  return *kAll;
}

}  // namespace

Revival::Revival(std::function<void()> revive) : revive_(std::move(revive)) {
  RunIfForked();
  const std::lock_guard lock(mutex);
  All().insert(this);
}

Revival::~Revival() {
  const std::lock_guard lock(mutex);
  All().erase(this);
}

void Revival::RunIfForked() {
  if (revived_generation == ProcessGeneration()) return;
  const std::lock_guard lock(mutex);
  if (revived_generation == ProcessGeneration()) return;
  for (const Revival* revival : All()) revival->revive_();
  revived_generation = ProcessGeneration();
}

}  // namespace sluice::serving

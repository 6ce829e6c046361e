#include "scheduler/parallel_loops.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "scheduler/prepared_graph.h"

namespace sluice {
namespace {

// The run looks at its deadline between chunks.
constexpr double kLongestChunkNs = 2'000'000;
constexpr double kShortestChunkNs = 4'000;

int64_t ItemsIn(double ns, double item_ns) {
  return static_cast<int64_t>(
      std::clamp(ns / std::max(item_ns, 1e-3), 1.0, 1e15));
}

}  // namespace

struct ParallelLoops::Loop {
  bool HasWork() const { return next.load(std::memory_order_relaxed) < count; }

  // Chunks shrink as the work runs out: large ones keep their data in one
  // cache, and small ones let the threads finish together.
  void Drain() {
    int64_t begin = next.load(std::memory_order_relaxed);
    while (begin < count) {
      const int64_t share =
          std::clamp((count - begin) / shares, shortest, longest);
      const int64_t end = std::min(count, begin + share);
      if (next.compare_exchange_weak(begin, end, std::memory_order_relaxed)) {
        body(begin, end);
        begin = next.load(std::memory_order_relaxed);
      }
    }
  }

  KernelHost::Range body;
  int64_t count;
  int64_t shares;
  int64_t shortest;
  int64_t longest;
  std::atomic<int64_t> next = 0;
  std::atomic<int> helpers = 0;
  Loop* older = nullptr;
};

void ParallelLoops::Run(TaskGroup* group, int threads, int64_t count,
                        double item_ns, KernelHost::Range body) {
  const double total_ns = static_cast<double>(count) * item_ns;
  const bool shared = group != nullptr && count > 1 && total_ns >= kSplitWorkNs;
  Loop loop{body, count, shared ? 2 * threads : 1,
            ItemsIn(kShortestChunkNs, item_ns),
            ItemsIn(kLongestChunkNs, item_ns)};
  if (!shared) return loop.Drain();

  {
    const std::lock_guard lock(mutex_);
    loop.older = std::exchange(open_, &loop);
    const int64_t wanted =
        std::min<int64_t>(threads, count / loop.shortest) - 1;
    while (on_their_way_ < wanted && group->Spawn(Help, this, nullptr, 0))
      ++on_their_way_;
  }
  loop.Drain();
  {
    const std::lock_guard lock(mutex_);
    Loop** link = &open_;
    while (*link != &loop) link = &(*link)->older;
    *link = loop.older;
  }
  // acquire: the kernel goes on to read what its helpers wrote.
  while (loop.helpers.load(std::memory_order_acquire) > 0)
    std::this_thread::yield();
}

void ParallelLoops::Help(void* context, void*, uint32_t) {
  auto& self = *static_cast<ParallelLoops*>(context);
  std::unique_lock lock(self.mutex_);
  --self.on_their_way_;
  for (Loop* loop = self.open_; loop != nullptr;) {
    if (!loop->HasWork()) {
      loop = loop->older;
      continue;
    }
    loop->helpers.fetch_add(1, std::memory_order_relaxed);
    lock.unlock();
    loop->Drain();
    loop->helpers.fetch_sub(1, std::memory_order_release);
    lock.lock();
    loop = self.open_;
  }
}

}  // namespace sluice

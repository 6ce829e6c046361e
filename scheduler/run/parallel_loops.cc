#include "scheduler/run/parallel_loops.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <utility>

namespace sluice {
namespace {

// The run looks at its deadline between chunks.
constexpr double kLongestChunkNs = 2'000'000;
constexpr double kShortestChunkNs = 3'000;
constexpr int kMostShares = 16;
constexpr std::chrono::microseconds kLinger(100);

int64_t ItemsIn(double ns, double item_ns) {
  return static_cast<int64_t>(
      std::clamp(ns / std::max(item_ns, 1e-3), 1.0, 1e15));
}

// The units of a loop that one thread is meant to do. It takes them from the
// front, and any thread that has run out takes them from the back.
class alignas(64) Share {
 public:
  struct alignas(8) Units {
    uint32_t begin = 0;
    uint32_t end = 0;
  };

  void Reset(Units units) { left_.store(units, std::memory_order_relaxed); }

  bool empty() const {
    const Units left = left_.load(std::memory_order_relaxed);
    return left.begin == left.end;
  }

  // Chunks shrink as the work runs out: large ones keep their data in one
  // cache, and small ones let the threads finish together.
  std::optional<Units> Take(bool from_front, int64_t most) {
    Units left = left_.load(std::memory_order_relaxed);
    while (left.begin < left.end) {
      const auto size = static_cast<uint32_t>(
          std::clamp<int64_t>((left.end - left.begin) / 2, 1, most));
      const uint32_t cut = from_front ? left.begin + size : left.end - size;
      const Units front = {left.begin, cut};
      const Units back = {cut, left.end};
      if (left_.compare_exchange_weak(left, from_front ? back : front,
                                      std::memory_order_relaxed)) {
        return from_front ? front : back;
      }
    }
    return std::nullopt;
  }

 private:
  std::atomic<Units> left_;
};

}  // namespace

// A thread gets the same part of each loop, which is mostly the part of the
// input that it wrote in the kernel before.
struct ParallelLoops::Loop {
  Loop(KernelHost::Range body, int64_t count, double item_ns, int threads)
      : body(body),
        count(count),
        unit(std::max(ItemsIn(kShortestChunkNs, item_ns), count >> 30)),
        most_units(
            ItemsIn(kLongestChunkNs, item_ns * static_cast<double>(unit))) {
    const int64_t units = (count + unit - 1) / unit;
    num_shares =
        static_cast<int>(std::min<int64_t>({units, threads, kMostShares}));
    const auto start = [&](int share) {
      return static_cast<uint32_t>((units * share + num_shares - 1) /
                                   num_shares);
    };
    for (int i = 0; i < num_shares; ++i)
      shares[i].Reset({start(i), start(i + 1)});
  }

  bool HasWork() const {
    return !std::all_of(shares.begin(), shares.begin() + num_shares,
                        [](const Share& share) { return share.empty(); });
  }

  void Drain(int seat) {
    for (int i = 0; i < num_shares; ++i) {
      Share& share = shares[(seat + i) % num_shares];
      while (const auto units = share.Take(/*from_front=*/i == 0, most_units)) {
        body(units->begin * unit, std::min(units->end * unit, count));
      }
    }
  }

  KernelHost::Range body;
  int64_t count;
  int64_t unit;  // in items
  int64_t most_units;
  int num_shares;
  std::atomic<int> helpers = 0;
  Loop* older = nullptr;
  std::array<Share, kMostShares> shares;
};

void ParallelLoops::Run(TaskGroup* group, int threads, int64_t count,
                        double item_ns, KernelHost::Range body) {
  if (group == nullptr || count == 1) {
    const int64_t chunk = ItemsIn(kLongestChunkNs, item_ns);
    for (int64_t begin = 0; begin < count; begin += chunk) {
      body(begin, std::min(begin + chunk, count));
    }
    return;
  }
  Loop loop(body, count, item_ns, threads);
  {
    const std::lock_guard lock(mutex_);
    loop.older = std::exchange(open_, &loop);
    openings_.fetch_add(1, std::memory_order_relaxed);
    const int64_t wanted = std::min<int64_t>(threads, count / loop.unit) - 1;
    while (idle_helpers_ < wanted &&
           group->Spawn(Help, this, group,
                        dismissals_.load(std::memory_order_relaxed))) {
      ++idle_helpers_;
    }
  }
  loop.Drain(group->Seat());
  {
    const std::lock_guard lock(mutex_);
    Loop** link = &open_;
    while (*link != &loop) link = &(*link)->older;
    *link = loop.older;
  }
  // acquire: the kernel goes on to read what its helpers wrote.
  SpinUntil([&] { return loop.helpers.load(std::memory_order_acquire) == 0; });
}

void ParallelLoops::Dismiss() {
  dismissals_.fetch_add(1, std::memory_order_relaxed);
}

ParallelLoops::Loop* ParallelLoops::FindWork() const {
  Loop* loop = open_;
  while (loop != nullptr && !loop->HasWork()) loop = loop->older;
  return loop;
}

void ParallelLoops::Help(void* context, void* group, uint32_t dismissals) {
  auto& self = *static_cast<ParallelLoops*>(context);
  const int seat = static_cast<TaskGroup*>(group)->Seat();
  std::unique_lock lock(self.mutex_);
  for (bool lingers = true;;) {
    if (Loop* loop = self.FindWork()) {
      --self.idle_helpers_;
      loop->helpers.fetch_add(1, std::memory_order_relaxed);
      lock.unlock();
      loop->Drain(seat);
      lock.lock();
      // Idle before its loop can end, so that the next one spawns no other.
      ++self.idle_helpers_;
      loop->helpers.fetch_sub(1, std::memory_order_release);
      continue;
    }
    if (!lingers) break;
    const uint32_t openings = self.openings_.load(std::memory_order_relaxed);
    lock.unlock();
    const auto end = std::chrono::steady_clock::now() + kLinger;
    SpinUntil([&] {
      lingers =
          self.dismissals_.load(std::memory_order_relaxed) == dismissals &&
          std::chrono::steady_clock::now() < end;
      return !lingers ||
             self.openings_.load(std::memory_order_relaxed) != openings;
    });
    lock.lock();
  }
  --self.idle_helpers_;
}

}  // namespace sluice

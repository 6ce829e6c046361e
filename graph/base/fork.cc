#include "graph/base/fork.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <chrono>
#include <thread>

namespace sluice {
namespace {

constexpr int kSeats = 256;

void Pause() { std::this_thread::sleep_for(std::chrono::microseconds(100)); }

// One thread's dealings with one Gate.
struct Visitor {
  int depth = 0;
  int seat = 0;  // kept between visits, so that threads settle apart
};

// A shielded thread takes one seat, and a forking thread all of them. Unlike a
// shared mutex, this costs one atomic exchange on a line that is not shared.
class Gate {
 public:
  void Enter(Visitor& visitor) {
    if (visitor.depth++ > 0) return;
    while (forks_.load(std::memory_order_relaxed) > 0 || !Take(visitor.seat)) {
      visitor.seat = (visitor.seat + 1) % kSeats;
      if (visitor.seat == 0) Pause();
    }
  }

  void Leave(Visitor& visitor) {
    if (--visitor.depth == 0) Free(visitor.seat);
  }

  void Close(Visitor& visitor) {
    ++forks_;
    for (int seat = 0; seat < kSeats; ++seat) {
      if (visitor.depth > 0 && seat == visitor.seat) continue;
      while (!Take(seat)) Pause();
    }
    ++visitor.depth;  // Other handlers of this fork may call the library.
  }

  void Open(Visitor& visitor, bool in_child) {
    --visitor.depth;
    for (int seat = 0; seat < kSeats; ++seat) {
      if (visitor.depth == 0 || seat != visitor.seat) Free(seat);
    }
    forks_ -= in_child ? forks_.load() : 1;
  }

 private:
  struct alignas(64) Seat {
    std::atomic<bool> taken = false;
  };

  bool Take(int seat) {
    return !seats_[seat].taken.exchange(true, std::memory_order_acquire);
  }
  void Free(int seat) {
    seats_[seat].taken.store(false, std::memory_order_release);
  }

  std::array<Seat, kSeats> seats_;
  // Keeps a busy thread from taking its seat again before the fork can.
  std::atomic<int> forks_ = 0;
};

// By ForkShield::Length.
constinit std::array<Gate, 2> gates;
constinit thread_local std::array<Visitor, 2> visitors;
// Written only while the process has one thread.
constinit int generation = 0;

void BeforeFork() {
  for (size_t i = 0; i < gates.size(); ++i) gates[i].Close(visitors[i]);
}

template <bool kInChild>
void AfterFork() {
  if constexpr (kInChild) ++generation;
  for (size_t i = gates.size(); i-- > 0;) gates[i].Open(visitors[i], kInChild);
}

[[gnu::constructor]] void WatchForks() {
  pthread_atfork(BeforeFork, AfterFork<false>, AfterFork<true>);
}

}  // namespace

void ForkShield::Raise(Length length) { gates[length].Enter(visitors[length]); }

void ForkShield::Lower(Length length) { gates[length].Leave(visitors[length]); }

int ProcessGeneration() { return generation; }

}  // namespace sluice

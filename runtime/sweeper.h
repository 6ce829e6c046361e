#ifndef RUNTIME_SWEEPER_H_
#define RUNTIME_SWEEPER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "graph/base/fork.h"

namespace sluice {

// Gives back the memory that runs have stopped needing, even if no further run
// comes. Its thread exists only while there is some to watch. Thread-safe.
class Sweeper {
 public:
  class Client {
   public:
    // Returns whether it still holds memory that is worth a later sweep.
    virtual bool Sweep() = 0;

   protected:
    ~Client() = default;
  };

  Sweeper();
  ~Sweeper();

  // Sweeps the client every second or two, until it says to stop.
  void Watch(Client& client);
  // Waits for a sweep that is under way.
  void Forget(Client& client);

  // How many there have been, for what was busy during one.
  uint64_t sweeps() const { return sweeps_.load(std::memory_order_relaxed); }

 private:
  struct Thread;

  bool SweepAll();
  void AbandonIfForked();

  std::atomic<uint64_t> sweeps_ = 0;
  ForkSafeMutex mutex_;
  std::vector<Client*> clients_;
  std::unique_ptr<Thread> thread_;
  bool running_ = false;
};

}  // namespace sluice

#endif  // RUNTIME_SWEEPER_H_

#ifndef RUNTIME_TRACER_H_
#define RUNTIME_TRACER_H_

#include <mutex>
#include <thread>
#include <vector>

#include "scheduler/run/executor.h"
#include "sluice/trace.h"

namespace sluice {

// Adds one run's kernels to a Trace. The calling thread is number 0.
class Tracer final : public Observer {
 public:
  explicit Tracer(Trace& trace) : trace_(trace) {}

  absl::Status OnKernel(const Event& event,
                        absl::FunctionRef<absl::Status()> run) override;

 private:
  Trace& trace_;
  std::mutex mutex_;
  std::vector<std::thread::id> threads_{std::this_thread::get_id()};
};

}  // namespace sluice

#endif  // RUNTIME_TRACER_H_

#include "runtime/tracer.h"

#include <algorithm>
#include <chrono>

namespace sluice {
namespace {

int64_t NowNs() {
  const std::chrono::nanoseconds now =
      std::chrono::steady_clock::now().time_since_epoch();
  return now.count();
}

}  // namespace

absl::Status Tracer::OnKernel(const Event& event,
                              absl::FunctionRef<absl::Status()> run) {
  const int64_t start_ns = NowNs();
  absl::Status status = run();
  const int64_t duration_ns = NowNs() - start_ns;

  const std::lock_guard lock(mutex_);
  if (trace_.events.size() >= Trace::kMaxEvents) {
    ++trace_.dropped;
    return status;
  }
  const std::thread::id self = std::this_thread::get_id();
  const size_t thread = std::ranges::find(threads_, self) - threads_.begin();
  if (thread == threads_.size()) threads_.push_back(self);
  const Node& node = event.plan.graph()[event.node];
  trace_.events.push_back({node.origin ? node.origin->name : "", node.op->name,
                           event.plan.prepared.frames[event.frame].name,
                           event.iteration, static_cast<int>(thread), start_ns,
                           duration_ns, event.runs});
  return status;
}

}  // namespace sluice

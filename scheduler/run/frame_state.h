#ifndef SCHEDULER_RUN_FRAME_STATE_H_
#define SCHEDULER_RUN_FRAME_STATE_H_

#include <memory>
#include <mutex>
#include <vector>

#include "scheduler/run/buffer_pool.h"
#include "scheduler/run/iteration.h"

namespace sluice {

// One run's loops that are not inlined: their frames and open iterations.
//
// An iteration ends when it has no strand ready or running and no child frame,
// the one before it has ended, and all the frame's Enters have arrived. Nodes
// that stay silent do not hold it open. The frame ends with its last iteration.
//
// One lock guards it all. Only irregular or heavy loops come here.
class FrameState {
 public:
  FrameState(const Plan& plan, const Binding& binding, BufferPool& pool);
  ~FrameState();

  // Passes a tensor, or a dead token if it is null, out of iteration `from`.
  absl::Status Send(Iteration& from, const Crossing& crossing,
                    const Tensor* value, ReadyStrands& ready);

  // Notes that a strand of an iteration other than the root has finished.
  absl::Status FinishStrand(Iteration& iteration, ReadyStrands& ready);

  // Ends whatever a failure or a silent Enter has left open.
  void EndAll();
  // Between runs: frees the iterations that are kept for reuse.
  void DropSpares();

  // Without the lock, which a stuck thread may hold.
  void ForEachOpenIteration(
      absl::FunctionRef<void(const Iteration&)> visit) const;

 private:
  struct Spares;

  absl::Status Enter(Iteration& from, const Crossing& crossing,
                     const Tensor* value, ReadyStrands& ready);
  absl::Status Continue(Iteration& from, const Crossing& crossing,
                        const Tensor& value, ReadyStrands& ready);
  absl::Status OpenIteration(FrameInstance& frame, ReadyStrands& ready);
  absl::Status EndFinished(FrameInstance* frame, ReadyStrands& ready);
  void EndOldest(FrameInstance& frame);
  void EndFrame(FrameInstance& frame);

  const Plan& plan_;
  const Binding& binding_;
  BufferPool& pool_;
  std::mutex mutex_;
  std::vector<Spares> spares_;  // by frame
  std::vector<std::unique_ptr<FrameInstance>> frames_;
  int open_frames_ = 0;
};

}  // namespace sluice

#endif  // SCHEDULER_RUN_FRAME_STATE_H_

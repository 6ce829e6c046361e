// Stopping runs: by Ctrl-C, or from another thread.

#ifndef RUNTIME_PYTHON_INTERRUPTS_H_
#define RUNTIME_PYTHON_INTERRUPTS_H_

#include "sluice/c_api.h"

namespace sluice::python {

// While it is on, the runs that were given it are stopped.
class StopSwitch {
 public:
  bool on() const { return on_; }
  void Set(bool on);

 private:
  bool on_ = false;
};

// The cancellation of one run. Where Ctrl-C means KeyboardInterrupt, it stops
// the run. An application with a handler of its own may want its runs to
// finish, so there it takes a second one.
//
// Made and destroyed with the GIL held.
class Interruptible {
 public:
  struct Slot;

  explicit Interruptible(const StopSwitch* stop = nullptr);
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

  const sluice_cancellation* cancellation() const;

 private:
  Slot* slot_;
};

}  // namespace sluice::python

#endif  // RUNTIME_PYTHON_INTERRUPTS_H_

#include "runtime/python/interrupts.h"

#include <atomic>
#include <csignal>

#include "runtime/python/gil.h"

namespace sluice::python {

// The signal handler may walk the slots at any moment, on any thread, so they
// are reused but never freed. The GIL guards what the handler does not touch.
struct Interruptible::Slot {
  sluice_cancellation cancellation = {};
  std::atomic<int> presses_left = 0;
  Slot* next = nullptr;
  Slot* next_free = nullptr;
  const StopSwitch* stop = nullptr;
};

namespace {

using Slot = Interruptible::Slot;
using Handler = void (*)(int);

std::atomic<Slot*> slots = nullptr;
Slot* free_slots = nullptr;
std::atomic<Handler> pythons_handler = nullptr;

void OnInterrupt(int signal) {
  pythons_handler.load()(signal);
  for (Slot* slot = slots; slot != nullptr; slot = slot->next) {
    if (--slot->presses_left == 0) sluice_cancel(&slot->cancellation);
  }
}

// Python's handler only leaves a note for the interpreter, so ours is put
// around it. Each signal.signal() takes ours away, hence a look before each
// run. Only one handler is ever wrapped: a later one may be calling ours.
void WrapPythonsHandler() {
  struct sigaction action;
  sigaction(SIGINT, nullptr, &action);
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN ||
      (action.sa_flags & SA_SIGINFO) != 0) {
    return;
  }
  if (pythons_handler == nullptr) pythons_handler = action.sa_handler;
  if (action.sa_handler != pythons_handler) return;
  action.sa_handler = OnInterrupt;
  sigaction(SIGINT, &action, nullptr);
}

bool InterruptRaises() {
  // signal.getsignal is this one, plus a microsecond of looking for an enum.
  static nb::handle get_handler;
  static nb::handle default_handler;
  if (!get_handler.is_valid()) {
    const nb::module_ signal = nb::module_::import_("_signal");
    default_handler = nb::getattr(signal, "default_int_handler").release();
    get_handler = nb::getattr(signal, "getsignal").release();
  }
  return get_handler(SIGINT).is(default_handler);
}

Slot* TakeSlot() {
  if (free_slots == nullptr) return slots = new Slot{.next = slots};
  Slot* slot = free_slots;
  free_slots = slot->next_free;
  return slot;
}

void GiveBack(Slot* slot) {
  slot->presses_left.store(0, std::memory_order_relaxed);
  slot->stop = nullptr;
  slot->next_free = free_slots;
  free_slots = slot;
}

}  // namespace

void StopSwitch::Set(bool on) {
  on_ = on;
  if (!on) return;
  for (Slot* slot = slots; slot != nullptr; slot = slot->next) {
    if (slot->stop == this) sluice_cancel(&slot->cancellation);
  }
}

Interruptible::Interruptible(const StopSwitch* stop) {
  const int presses = InterruptRaises() ? 1 : 2;
  WrapPythonsHandler();
  slot_ = TakeSlot();
  slot_->cancellation = {};
  slot_->presses_left.store(presses, std::memory_order_release);
  slot_->stop = stop;
  if (stop != nullptr && stop->on()) sluice_cancel(&slot_->cancellation);
  // A signal that came just before would otherwise wait for the run to end.
  if (MayWaitForGil(PyErr_CheckSignals) != 0) {
    GiveBack(slot_);
    throw nb::python_error();
  }
}

Interruptible::~Interruptible() { GiveBack(slot_); }

const sluice_cancellation* Interruptible::cancellation() const {
  return &slot_->cancellation;
}

}  // namespace sluice::python

// Preparing and running.

#include "runtime/callable.h"

#include "graph/tensor/tensor_util.h"
#include "runtime/c/support.h"
#include "runtime/internals.h"
#include "scheduler/run/clock.h"
#include "sluice/over_c/scratch.h"

struct sluice_callable {
  const sluice::Callable callable;
  sluice::over_c::Scratch<sluice::Tensor> scratch;
};

namespace sluice::c {

[[gnu::noinline]] void Report(const Trace& trace,
                              const sluice_run_options& options) {
  for (const TraceEvent& event : trace.events) {
    const sluice_trace_event converted = {
        ToC(event.node), ToC(event.op),  ToC(event.loop),   event.iteration,
        event.thread,    event.start_ns, event.duration_ns, event.runs};
    options.on_event(options.event_context, &converted);
  }
  if (options.dropped_events) *options.dropped_events += trace.dropped;
}

namespace {

// FromC, but in place: moving a Tensor takes as long as making it.
void Borrow(const sluice_tensor& input, Tensor& tensor) {
  if (input.dtype == SLUICE_STRING || input.rank < 0 ||
      input.rank > SLUICE_MAX_RANK) {
    tensor = FromC(input);
    return;
  }
  Shape shape;
  for (int i = 0; i < input.rank; ++i) shape.push_back(input.shape[i]);
  TensorAccess::SetType(tensor, DTypeOf(input.dtype), shape);
  TensorAccess::Bind(tensor, input.data, nullptr);
}

void Deliver(Tensor& result, sluice_tensor& output) {
  if (result.data() == output.data) return Describe(result, output);
  const sluice_tensor fresh = ToC(std::move(result));
  delete std::exchange(output, fresh).buffer;
}

}  // namespace
}  // namespace sluice::c

namespace c = sluice::c;

void sluice_cancel(sluice_cancellation* cancellation) {
  reinterpret_cast<sluice::Cancellation*>(cancellation)->Cancel();
}

bool sluice_cancelled(const sluice_cancellation* cancellation) {
  return c::FromC(cancellation)->cancelled();
}

int64_t sluice_now_ns() { return absl::ToUnixNanos(sluice::WallTime()); }

sluice_status* sluice_model_prepare(const sluice_model* model,
                                    const sluice_string* inputs,
                                    size_t num_inputs,
                                    const sluice_string* outputs,
                                    size_t num_outputs, sluice_string signature,
                                    sluice_callable** callable) {
  *callable = nullptr;
  return c::Try([&]() -> absl::Status {
    ASSIGN_OR_RETURN(
        sluice::Callable prepared,
        c::ModelOf(model).Prepare(c::FromC(inputs, num_inputs),
                                  c::FromC(outputs, num_outputs),
                                  {signature.data, signature.size}));
    *callable = new sluice_callable{std::move(prepared)};
    return absl::OkStatus();
  });
}

size_t sluice_callable_num_outputs(const sluice_callable* callable) {
  return sluice::Internals::ImplOf(callable->callable).num_outputs();
}

// Flattened, because the lambdas' calls show in a small run.
[[gnu::flatten]] sluice_status* sluice_callable_run(
    const sluice_callable* callable, const sluice_tensor* inputs,
    size_t num_inputs, sluice_tensor* outputs, size_t num_outputs,
    const sluice_run_options* options) {
  using sluice::Tensor;
  const auto run = [&](Tensor* tensors) {
    sluice_run_options given;
    RETURN_IF_ERROR(c::Read(options, given));
    const absl::Span<Tensor> results(tensors + num_inputs, num_outputs);
    for (size_t i = 0; i < num_inputs; ++i) c::Borrow(inputs[i], tensors[i]);
    for (size_t i = 0; i < num_outputs; ++i) {
      sluice::OfferBytes(outputs[i].data, outputs[i].capacity, results[i]);
    }
    RETURN_IF_ERROR(c::WithRunOptions(given, [&](const sluice::RunOptions&
                                                     converted) {
      return callable->callable.Run({tensors, num_inputs}, results, converted);
    }));
    for (size_t i = 0; i < num_outputs; ++i) c::Deliver(results[i], outputs[i]);
    return absl::OkStatus();
  };
  return c::Try(
      [&] { return callable->scratch.With(num_inputs + num_outputs, run); });
}

void sluice_callable_free(sluice_callable* callable) { delete callable; }

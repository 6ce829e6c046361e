#ifndef KERNELS_SIGNAL_FOR_EACH_SIGNAL_H_
#define KERNELS_SIGNAL_FOR_EACH_SIGNAL_H_

#include "kernels/kernel.h"
#include "kernels/signal/fft.h"

namespace sluice::fourier {

// Calls body(i, work, pacer) for `count` signals, in parallel, with `work_size`
// elements of working memory for each thread.
inline absl::Status ForEachSignal(
    const KernelContext& context, int64_t count, int64_t work_size,
    absl::FunctionRef<void(int64_t, Complex*, Pacer&)> body) {
  return context.ParallelFor(
      count, Nanoseconds(work_size / 2),
      [&](int64_t begin, int64_t end) -> absl::Status {
        ASSIGN_OR_RETURN(Tensor work,
                         context.Temporary(DType::kComplex128, {work_size}));
        Pacer pacer(context);
        for (int64_t i = begin; i < end; ++i) {
          body(i, work.mutable_data<Complex>(), pacer);
        }
        return absl::OkStatus();
      });
}

}  // namespace sluice::fourier

#endif  // KERNELS_SIGNAL_FOR_EACH_SIGNAL_H_

#include "graph/ops/quantized/gguf.h"

#include "kernels/math/split.h"

namespace sluice {
namespace {

absl::StatusOr<Kernel> PrepareDecodeGguf(const PrepareContext& p) {
  const ops::GgufFormat format = *p.attrs<ops::DecodeGgufAttrs>().format;
  return SplitKernel(
      p.output().size() / format.elements, 1, 1.5 * format.elements, 0,
      [format](const KernelContext& c, int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          format.decode(c.input(0).data<uint8_t>() + i * format.bytes,
                        c.output().mutable_data<float>() + i * format.elements);
        }
      });
}

}  // namespace

void AddQuantizedGgufKernels(KernelRegistry& registry) {
  registry.Add(ops::kDecodeGguf, PrepareDecodeGguf);
}

}  // namespace sluice

#include "kernels/math/rows.h"

#include "kernels/math/arithmetic.h"

namespace sluice {

Rows FindRows(const Op& op, DType dtype, int64_t length) {
  if (dtype == DType::kFloat32) {
    const Rows rows = simd::FindFloatRows(op, length);
    if (rows.plain) return rows;
  }
  for (const RowEntry& entry :
       op.min_inputs == 1 ? UnaryRowTable() : BinaryRowTable()) {
    if (entry.op != &op) continue;
    if (const Row row = entry.find(dtype)) {
      return {.plain = row, .element_ns = entry.element_ns};
    }
  }
  return {};
}

void DivideByCount(DType dtype, void* data, int64_t n, int64_t count) {
  Dispatch(kNumberTypes, dtype, [&]<typename T>() {
    // The count need not fit a small integer.
    using Wide =
        std::conditional_t<std::is_integral_v<T> && sizeof(T) < 8, int64_t, T>;
    for (T& x : absl::MakeSpan(static_cast<T*>(data), n)) {
      x = static_cast<T>(x / static_cast<Wide>(count));
    }
  });
}

}  // namespace sluice

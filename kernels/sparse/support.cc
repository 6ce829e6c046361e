#include "kernels/sparse/support.h"

#include <algorithm>

namespace sluice {

Int64s::Int64s(const Tensor& tensor) : Span(tensor.values<int64_t>()) {
  if (tensor.dtype() == DType::kInt64) return;
  widened_.resize(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) widened_[i] = IntAt(tensor, i);
  Span::operator=(widened_);
}

absl::Status CheckSplits(absl::Span<const int64_t> splits, int64_t items) {
  if (splits.empty() || splits[0] != 0 || !std::ranges::is_sorted(splits)) {
    return Invalid("the row splits must ascend from 0");
  }
  if (splits.back() > items) {
    return Invalid("the row splits reach ", splits.back(),
                   ", but there are only ", items, " items");
  }
  return absl::OkStatus();
}

absl::Status SetIntegers(const KernelContext& c, int i, DType dtype,
                         absl::Span<const int64_t> values) {
  RETURN_IF_ERROR(c.AllocateOutput(i, dtype, {std::ssize(values)}));
  if (dtype == DType::kInt32) {
    std::ranges::copy(values, c.output(i).mutable_data<int32_t>());
  } else {
    std::ranges::copy(values, c.output(i).mutable_data<int64_t>());
  }
  return absl::OkStatus();
}

void CopyRange(const Tensor& from, int64_t from_start, Tensor& to,
               int64_t to_start, int64_t count) {
  const size_t size = DTypeSize(to.dtype());
  CopyElements(to.dtype(), from.data<char>() + from_start * size,
               to.mutable_data<char>() + to_start * size, count);
}

void Repeat(const Tensor& item, Tensor& to) {
  if (to.size() == 0) return;
  CopyRange(item, 0, to, 0, item.size());
  for (int64_t done = item.size(); done < to.size(); done *= 2) {
    CopyRange(to, 0, to, done, std::min(done, to.size() - done));
  }
}

}  // namespace sluice

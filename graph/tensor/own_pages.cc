#include "graph/tensor/own_pages.h"

#include <sys/mman.h>

#include <memory>

#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {

absl::StatusOr<Tensor> AllocateOwnPages(DType dtype, const Shape& shape) {
  // Each takes one of the process's 65,530 mappings.
  constexpr size_t kSmallestBytes = size_t{64} << 10;
  ASSIGN_OR_RETURN(const size_t bytes, CheckedBytes(dtype, shape));
  if (!IsPlain(dtype) || bytes < kSmallestBytes) {
    return AllocateTensor(dtype, shape);
  }
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return AllocateTensor(dtype, shape);
  madvise(start, bytes, MADV_HUGEPAGE);  // Fewer faults while it is filled.
  const auto unmap = [bytes](void* pages) { munmap(pages, bytes); };
  Tensor tensor;
  TensorAccess::Bind(tensor, start, std::shared_ptr<void>(start, unmap));
  TensorAccess::SetType(tensor, dtype, shape);
  return tensor;
}

absl::StatusOr<Tensor> MoveToOwnPages(std::string& bytes, DType dtype,
                                      const Shape& shape) {
  ASSIGN_OR_RETURN(Tensor tensor, AllocateOwnPages(dtype, shape));
  CopyElements(dtype, bytes.data(), tensor.mutable_data(), tensor.size());
  std::string().swap(bytes);
  return tensor;
}

}  // namespace sluice

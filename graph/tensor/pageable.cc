#include "graph/tensor/pageable.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <mutex>

#include "absl/cleanup/cleanup.h"
#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {
namespace {

// Each pageable tensor takes one of the process's 65,530 mappings.
constexpr size_t kSmallestBytes = size_t{256} << 10;
constexpr int kProtection = PROT_READ | PROT_WRITE;

// The deleter by which a pageable tensor is known.
struct Pages {
  void operator()(void* start) const { munmap(start, bytes); }

  size_t bytes;
  std::shared_ptr<std::once_flag> paged_out;
};

void ReplaceWithFile(void* pages, size_t bytes) {
  // Writing past this limit would raise a fatal signal.
  rlimit largest_file = {};
  getrlimit(RLIMIT_FSIZE, &largest_file);
  if (bytes > largest_file.rlim_cur) return;

  // Not /tmp, which is often memory itself.
  const char* folder = std::getenv("TMPDIR");
  std::string path =
      absl::StrCat(folder ? folder : "/var/tmp", "/sluice-XXXXXX");
  const int file = mkostemp(path.data(), O_CLOEXEC);
  if (file < 0) return;
  const absl::Cleanup closer = [&] { close(file); };
  unlink(path.c_str());
  for (size_t done = 0; done < bytes;) {
    const ssize_t written =
        write(file, static_cast<const char*>(pages) + done, bytes - done);
    if (written <= 0) return;
    done += written;
  }
  // In two steps, since a failed MAP_FIXED can leave a hole.
  void* copy = mmap(nullptr, bytes, kProtection, MAP_PRIVATE, file, 0);
  if (copy != MAP_FAILED &&
      mremap(copy, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, pages) ==
          MAP_FAILED) {
    munmap(copy, bytes);
  }
}

}  // namespace

absl::StatusOr<Tensor> AllocatePageable(DType dtype, const Shape& shape) {
  ASSIGN_OR_RETURN(const size_t bytes, CheckedBytes(dtype, shape));
  if (!IsPlain(dtype) || bytes < kSmallestBytes) {
    return AllocateTensor(dtype, shape);
  }
  const Pages pages = {bytes, std::make_shared<std::once_flag>()};
  void* start =
      mmap(nullptr, bytes, kProtection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return AllocateTensor(dtype, shape);
  madvise(start, bytes, MADV_HUGEPAGE);  // Fewer faults while it is filled.
  Tensor tensor;
  TensorAccess::Bind(tensor, start, std::shared_ptr<void>(start, pages));
  TensorAccess::SetType(tensor, dtype, shape);
  return tensor;
}

absl::StatusOr<Tensor> MoveToPageable(std::string& bytes, DType dtype,
                                      const Shape& shape) {
  ASSIGN_OR_RETURN(Tensor tensor, AllocatePageable(dtype, shape));
  CopyElements(dtype, bytes.data(), tensor.mutable_data(), tensor.size());
  std::string().swap(bytes);
  return tensor;
}

void PageOut(const Tensor& tensor) {
  const std::shared_ptr<const void>& owner = TensorAccess::Owner(tensor);
  if (const Pages* pages = std::get_deleter<Pages>(owner)) {
    std::call_once(*pages->paged_out, ReplaceWithFile,
                   const_cast<void*>(owner.get()), pages->bytes);
  }
}

}  // namespace sluice

// The contract between kernels and whoever runs them.
//
// A kernel is *prepared* for concrete input types (strides, tiles, packed
// weights) and then *run* any number of times, from several threads at once.

#ifndef KERNELS_KERNEL_H_
#define KERNELS_KERNEL_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "graph/base/status.h"
#include "graph/op.h"
#include "graph/tensor/tensor_util.h"
#include "graph/weight.h"

namespace sluice {

// Less work than this is not worth offering to another thread.
inline constexpr double kLeastSplitNs = 4000;

// Memory and threads, as a run lends them to its kernels. Thread-safe.
class KernelHost {
 public:
  using Range = absl::FunctionRef<void(int64_t begin, int64_t end)>;

  // ParallelFor is not called for less work than `least_split_ns`.
  explicit KernelHost(double least_split_ns = kLeastSplitNs)
      : least_split_ns_(least_split_ns) {}
  virtual ~KernelHost() = default;

  // Makes `tensor` a new one; plain elements are left unset.
  virtual absl::Status Allocate(DType dtype, const Shape& shape,
                                Tensor& tensor) = 0;
  virtual void ParallelFor(int64_t count, double item_ns, Range body) = 0;
  virtual absl::Status Poll() = 0;
  virtual int threads() const = 0;

  double least_split_ns() const { return least_split_ns_; }

 private:
  double least_split_ns_;
};

// Names the form in which a kernel reads the Weight that is one of its inputs.
struct PackedInput {
  int input = 0;
  uint64_t id = 0;
};

struct TensorForm : Weight::Form {
  explicit TensorForm(Tensor tensor) : tensor(std::move(tensor)) {}

  Tensor tensor;
};

// One run of one kernel. Elements are aligned to their own size only.
class KernelContext {
 public:
  // Input i is slots[inputs[i]], and output i is outputs[i].
  KernelContext(KernelHost& host, const Tensor* slots,
                absl::Span<const uint32_t> inputs, Tensor* outputs)
      : host_(host), slots_(slots), inputs_(inputs), outputs_(outputs) {}

  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  // Borrowed until the kernel returns; see Retain.
  const Tensor& input(int i) const { return slots_[inputs_[i]]; }

  // The input itself has a type, but no elements.
  template <typename Form>
  const Form& form(const PackedInput& packed) const {
    return static_cast<const Form&>(
        *input(packed.input).data<Weight>()->Find(packed.id));
  }

  // An output that the shape rule describes fully comes allocated, holding
  // garbage or empty strings, and the kernel only fills it.
  Tensor& output(int i = 0) const { return outputs_[i]; }
  // Any other output the kernel allocates. For one that came allocated, this
  // only checks the type, so a kernel need not know which it is.
  absl::Status AllocateOutput(int i, DType dtype, const Shape& shape) const;
  // Makes output i a tensor that the kernel already has, sharing or copying it.
  absl::Status SetOutput(int i, const Tensor& value) const;

  // Working memory, from the run's pool; also allowed inside ParallelFor.
  absl::StatusOr<Tensor> Temporary(DType dtype, const Shape& shape) const;
  // `tensor` in a form that may be kept after the kernel, as in a list.
  absl::StatusOr<Tensor> Retain(const Tensor& tensor) const;

  // Calls body(begin, end) on disjoint ranges that cover [0, count) and start
  // at multiples of `multiple`, on several threads if the work is worth it.
  // Results must not depend on the ranges. If the body returns a Status, so
  // does this: one of the failures. If the run fails meanwhile, it throws
  // Interrupted (pacer.h) rather than return.
  template <typename Body>
  auto ParallelFor(int64_t count, double item_ns, const Body& body,
                   int64_t multiple = 1) const {
    using Result = decltype(body(count, count));
    if (static_cast<double>(count) * item_ns < host_.least_split_ns()) {
      return count > 0 ? body(int64_t{0}, count) : Result();
    }
    if constexpr (std::is_void_v<Result>) {
      return Share(count, item_ns, multiple, body);
    } else {
      return ShareFallible(count, item_ns, multiple, body);
    }
  }
  // An error once the run is cancelled or late. See also Pacer.
  absl::Status Poll() const { return host_.Poll(); }

  KernelHost& host() const { return host_; }

 private:
  using FallibleRange =
      absl::FunctionRef<absl::Status(int64_t begin, int64_t end)>;

  void Share(int64_t count, double item_ns, int64_t multiple,
             KernelHost::Range body) const;
  absl::Status ShareFallible(int64_t count, double item_ns, int64_t multiple,
                             FallibleRange body) const;

  KernelHost& host_;
  const Tensor* slots_;
  absl::Span<const uint32_t> inputs_;
  Tensor* outputs_;
};

// A prepared kernel. It may throw std::bad_alloc and Interrupted only.
struct Kernel {
  // Computes output 0 from inputs 0 and 1 (or 0 twice). It cannot fail.
  using Direct = void (*)(const void* a, const void* b, void* out, size_t n);

  struct Packing {
    int input;
    Weight::Packing packing;
  };

  std::function<absl::Status(const KernelContext&)> run;

  // Instead of `run`, for small work: in a loop body the call is most of the
  // cost. It receives `direct_n` as n.
  Direct direct = nullptr;
  size_t direct_n = 0;

  // Instead of `run`, for ops that are kMayView: output i is the part of input
  // 0 that starts view_offsets[i] elements in.
  absl::InlinedVector<int64_t, 2> view_offsets;

  // A rough time on one core. Left at 0, it is guessed from the tensors' sizes.
  double cost_ns = 0;
  // Whether `run` spreads large work with ParallelFor.
  bool splits = false;
  // An InputMask: output 0 may be given the very bytes of one of these inputs,
  // if it has the same size in elements and in bytes.
  uint32_t in_place = 0;
  // Whether `run` makes output 0 itself, for an op that kExtends.
  bool allocates = false;

  // Set for a product with so few `rows` that it waits for its weights. Does
  // the work of `run` for several runs of the node at once, with the same bits.
  // Each of those has such a kernel, and `self` is any of them. After an error
  // no output has been written.
  absl::Status (*run_together)(const Kernel& self,
                               absl::Span<const KernelContext> runs) = nullptr;
  int64_t rows = 0;

  // What was asked of PrepareContext::Pack.
  std::vector<Packing> packings;
};

// The kernel of a node whose outputs have no elements.
Kernel EmptyKernel();

// A node whose shape rule has passed on concrete input types.
class PrepareContext {
 public:
  using Packer = std::function<absl::StatusOr<Weight::FormPtr>(Weight&)>;

  // `packings` may be null if no input is a weight.
  PrepareContext(const Op& op, const Attrs& attrs,
                 absl::Span<const TensorInfo* const> inputs,
                 absl::Span<const TensorInfo> outputs,
                 std::vector<Kernel::Packing>* packings = nullptr)
      : op_(op),
        attrs_(attrs),
        inputs_(inputs),
        outputs_(outputs),
        packings_(packings) {}

  const Op& op() const { return op_; }
  // The struct that the op declares.
  template <typename Struct>
  const Struct& attrs() const {
    return attrs_.As<Struct>();
  }
  Operation operation() const { return {op_, attrs_}; }
  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  const TensorInfo& input(int i) const { return *inputs_[i]; }
  absl::Span<const TensorInfo* const> inputs() const { return inputs_; }
  // Never null for the op's shape_inputs. Otherwise set for some constants.
  const Tensor* value(int i) const { return inputs_[i]->value.get(); }
  int num_outputs() const { return static_cast<int>(outputs_.size()); }
  const TensorInfo& output(int i = 0) const { return outputs_[i]; }

  // Whether input i of an op that kPacks is constant. The kernel serves all
  // weights of its type, so it must not look at the one in input(i).
  bool is_weight(int i) const { return inputs_[i]->weight != nullptr; }
  // Asks for such an input in the form that `pack` makes, once for the model.
  // `name` and `layout` say all that the form depends on, but for the weight.
  PackedInput Pack(int i, absl::string_view name,
                   absl::Span<const int64_t> layout, Packer pack) const;

  // The error for a dtype that the kernel lacks.
  absl::Status UnsupportedDType(DType dtype) const;

 private:
  const Op& op_;
  const Attrs& attrs_;
  absl::Span<const TensorInfo* const> inputs_;
  absl::Span<const TensorInfo> outputs_;
  std::vector<Kernel::Packing>* packings_;
};

using KernelFactory = absl::StatusOr<Kernel> (*)(const PrepareContext&);

// The factory of a kernel that needs no preparing.
template <absl::Status (*kRun)(const KernelContext&)>
absl::StatusOr<Kernel> Plain(const PrepareContext&) {
  return Kernel{.run = kRun};
}

// Each file of kernels has a function that adds them; kernels/registry.cc calls
// them all. Static initialisers would vanish from a static library.
class KernelRegistry {
 public:
  struct Entry {
    const Op* op;
    KernelFactory factory;
  };

  void Add(const Op& op, KernelFactory factory) {
    entries_.push_back({&op, factory});
  }
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
};

}  // namespace sluice

#endif  // KERNELS_KERNEL_H_

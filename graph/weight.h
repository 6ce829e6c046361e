// The large constants of a model, which all its Callables and plans share.
//
// A weight's elements need not be in memory. One that folding has derived is
// computed when it is asked for, and one that a kernel has packed lives on in
// that form alone, from which it can be unpacked.

#ifndef GRAPH_WEIGHT_H_
#define GRAPH_WEIGHT_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "graph/op.h"

namespace sluice {

// Thread-safe. All but Find are called under a ForkShield.
class Weight {
 public:
  using Recipe = std::function<absl::StatusOr<Tensor>()>;
  // Gives the elements of input 0 from those of the result.
  using Inverse = std::function<absl::StatusOr<Tensor>(const Tensor&)>;

  // The node that was folded, by which a kernel can reach narrower elements.
  struct Derivation {
    Operation operation;
    std::vector<TensorInfo> inputs;
    Inverse inverse;  // if it loses nothing of a weight
  };

  // The elements as some kernel wants them.
  class Form {
   public:
    virtual ~Form() = default;
  };
  using FormPtr = std::shared_ptr<const Form>;
  // Equal ids mean equal forms.
  struct Packing {
    uint64_t id = 0;
    std::function<absl::StatusOr<FormPtr>(Weight&)> pack;
  };

  explicit Weight(Tensor elements);
  Weight(const TensorInfo& type, Derivation derivation, Recipe recipe);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  // Null for one that was given.
  const Derivation* derivation() const {
    return derivation_ ? &*derivation_ : nullptr;
  }
  // How many derivations lie between it and those.
  int depth() const { return depth_; }

  // Whoever holds the result keeps the elements in memory.
  absl::StatusOr<Tensor> Read();
  // From now on the elements come from `recipe`, which holds a form. So do
  // those of the weights that these were only moved from.
  void Supersede(const Recipe& recipe);

  // Makes the form unless it is there. It lasts as long as the weight.
  absl::Status Pack(const Packing& packing);
  // Takes no lock. Null if there is no such form.
  const Form* Find(uint64_t id) const {
    // acquire: pairs with the store that published the entry.
    const Entry* entry = newest_.load(std::memory_order_acquire);
    while (entry != nullptr && entry->id != id) entry = entry->older.get();
    return entry ? entry->form.get() : nullptr;
  }

 private:
  struct Entry {
    uint64_t id;
    FormPtr form;
    std::unique_ptr<const Entry> older;
  };

  std::atomic<const Entry*> newest_ = nullptr;
  const DType dtype_;
  const Shape shape_;
  const std::optional<Derivation> derivation_;
  int depth_ = 0;

  std::mutex packing_mutex_;  // keeps two callers from making two copies
  std::unique_ptr<const Entry> forms_;

  std::mutex mutex_;
  Recipe recipe_;
  // The last elements that were read, while someone holds them.
  std::weak_ptr<const void> reader_;
  const void* read_ = nullptr;
};

// Whether a constant of this type is worth being a Weight.
bool IsWeighty(const TensorInfo& type);

// A constant as a model's source should hold it: as a Weight if that is worth
// it. The caller lets go of the tensor.
TensorInfo StoredConstant(const Tensor& value);
TensorInfo WeightInfo(std::shared_ptr<Weight> weight);

// Those of a constant with a `value` or a `weight`.
absl::StatusOr<Tensor> ElementsOf(const TensorInfo& constant);

}  // namespace sluice

#endif  // GRAPH_WEIGHT_H_

#include "graph/weight.h"

#include <algorithm>
#include <utility>

#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {

Weight::Weight(Tensor elements)
    : dtype_(elements.dtype()),
      shape_(elements.shape()),
      recipe_([elements = std::move(elements)] { return elements; }) {}

Weight::Weight(const TensorInfo& type, Derivation derivation, Recipe recipe)
    : dtype_(type.dtype),
      shape_(type.shape()),
      derivation_(std::move(derivation)),
      recipe_(std::move(recipe)) {
  for (const TensorInfo& input : derivation_->inputs) {
    if (input.weight) depth_ = std::max(depth_, input.weight->depth() + 1);
  }
}

absl::StatusOr<Tensor> Weight::Read() {
  std::unique_lock lock(mutex_);
  Tensor elements;
  if (std::shared_ptr<const void> owner = reader_.lock()) {
    TensorAccess::SetType(elements, dtype_, shape_);
    TensorAccess::Bind(elements, read_, std::move(owner));
    return elements;
  }
  const Recipe recipe = recipe_;
  lock.unlock();
  ASSIGN_OR_RETURN(elements, recipe());
  lock.lock();
  reader_ = TensorAccess::Owner(elements);
  read_ = elements.data();
  return elements;
}

void Weight::Supersede(const Recipe& recipe) {
  {
    const std::lock_guard lock(mutex_);
    recipe_ = recipe;
  }
  if (!derivation_ || !derivation_->inverse) return;
  derivation_->inputs[0].weight->Supersede(
      [recipe, inverse = derivation_->inverse]() -> absl::StatusOr<Tensor> {
        ASSIGN_OR_RETURN(const Tensor moved, recipe());
        return inverse(moved);
      });
}

absl::Status Weight::Pack(const Packing& packing) {
  const std::lock_guard lock(packing_mutex_);
  if (Find(packing.id) != nullptr) return absl::OkStatus();
  ASSIGN_OR_RETURN(FormPtr form, packing.pack(*this));
  auto entry = std::make_unique<Entry>(Entry{packing.id, std::move(form)});
  entry->older = std::move(forms_);
  forms_ = std::move(entry);
  newest_.store(forms_.get(), std::memory_order_release);
  return absl::OkStatus();
}

bool IsWeighty(const TensorInfo& type) {
  // Wider integers are indices and sizes, which importers and rules read.
  constexpr int64_t kLeastBytes = 16 << 10;
  const bool numbers = IsFloat(type.dtype) || type.dtype == DType::kInt8 ||
                       type.dtype == DType::kUint8;
  return numbers && type.size() * static_cast<int64_t>(DTypeSize(type.dtype)) >
                        kLeastBytes;
}

TensorInfo StoredConstant(const Tensor& value) {
  const TensorInfo info = TensorInfo::Constant(value);
  return IsWeighty(info) ? WeightInfo(std::make_shared<Weight>(value)) : info;
}

TensorInfo WeightInfo(std::shared_ptr<Weight> weight) {
  TensorInfo info = TensorInfo::Of(weight->dtype(), weight->shape());
  info.weight = std::move(weight);
  return info;
}

absl::StatusOr<Tensor> ElementsOf(const TensorInfo& constant) {
  if (constant.weight) return constant.weight->Read();
  return *constant.value;
}

}  // namespace sluice

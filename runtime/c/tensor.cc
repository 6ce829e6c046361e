#include <bit>

#include "graph/base/limits.h"
#include "graph/tensor/tensor_util.h"
#include "runtime/c/support.h"

namespace sluice::c {
namespace {

static_assert(SLUICE_MAX_RANK == kMaxRank);
static_assert(SLUICE_FLOAT16 == static_cast<int>(DType::kFloat16) &&
              SLUICE_STRING == static_cast<int>(DType::kString) &&
              SLUICE_OBJECT == static_cast<int>(DType::kObject) &&
              SLUICE_BFLOAT16 == static_cast<int>(DType::kBFloat16));

// Past the limit only the rank matters, and it need not be a large one.
Shape ShapeOf(const sluice_tensor& tensor) {
  constexpr int kMostRankReported = 1024;
  Shape shape(tensor.shape,
              tensor.shape + std::clamp<int>(tensor.rank, 0, SLUICE_MAX_RANK));
  if (tensor.rank > SLUICE_MAX_RANK)
    shape.resize(std::min(tensor.rank, kMostRankReported), 1);
  return shape;
}

Tensor CopyStrings(const sluice_string* texts, Shape shape) {
  const auto strings = std::make_shared<std::vector<std::string>>(
      FromC(texts, std::max<int64_t>(NumElements(shape), 0)));
  return Tensor::View(DType::kString, strings->data(), std::move(shape),
                      strings);
}

}  // namespace

std::vector<std::string> FromC(const sluice_string* texts, size_t count) {
  std::vector<std::string> strings;
  strings.reserve(count);
  for (size_t i = 0; i < count; ++i) strings.push_back(FromC(texts[i]));
  return strings;
}

Tensor FromC(const sluice_tensor& tensor) {
  if (tensor.rank < 0) return {};
  const DType dtype = DTypeOf(tensor.dtype);
  if (dtype == DType::kString && tensor.data != nullptr &&
      tensor.rank <= SLUICE_MAX_RANK) {
    return CopyStrings(static_cast<const sluice_string*>(tensor.data),
                       ShapeOf(tensor));
  }
  return Tensor::View(dtype, tensor.data, ShapeOf(tensor));
}

void Describe(const Tensor& tensor, sluice_tensor& described) {
  described.dtype = static_cast<sluice_dtype>(tensor.dtype());
  described.rank = tensor.rank();
  for (int i = 0; i < tensor.rank(); ++i) described.shape[i] = tensor.dim(i);
}

sluice_tensor ToC(Tensor tensor) {
  sluice_tensor converted = {.data = tensor.mutable_data(),
                             .capacity = tensor.bytes()};
  Describe(tensor, converted);
  std::vector<sluice_string> strings;
  if (tensor.dtype() == DType::kString) {
    strings.reserve(tensor.size());
    for (const std::string& text : tensor.values<std::string>())
      strings.push_back(ToC(text));
    converted.data = strings.data();
    converted.capacity = 0;
  }
  converted.buffer = new sluice_buffer{std::move(tensor), std::move(strings)};
  return converted;
}

NamedTensors::NamedTensors(std::vector<NamedTensor> tensors)
    : names_(std::move(tensors)) {
  converted_.reserve(names_.size());
  for (NamedTensor& each : names_) {
    converted_.push_back({ToC(each.name), ToC(std::move(each.tensor))});
  }
}

}  // namespace sluice::c

using sluice::DType;
namespace c = sluice::c;

const char* sluice_dtype_name(sluice_dtype dtype) {
  return sluice::NameOf(dtype == SLUICE_OBJECT ? DType::kObject
                                               : c::DTypeOf(dtype));
}

size_t sluice_dtype_size(sluice_dtype dtype) {
  return dtype == SLUICE_STRING ? sizeof(sluice_string)
                                : sluice::DTypeSize(c::DTypeOf(dtype));
}

uint16_t sluice_float16_from_float(float value) {
  return sluice::Float16(value).bits;
}

float sluice_float16_to_float(uint16_t bits) {
  return static_cast<float>(std::bit_cast<sluice::Float16>(bits));
}

uint16_t sluice_bfloat16_from_float(float value) {
  return sluice::BFloat16(value).bits;
}

float sluice_bfloat16_to_float(uint16_t bits) {
  return static_cast<float>(std::bit_cast<sluice::BFloat16>(bits));
}

int64_t sluice_count_elements(const int64_t* shape, size_t rank) {
  return sluice::NumElements({shape, rank});
}

sluice_status* sluice_tensor_allocate(sluice_tensor* tensor) {
  return c::Try([&]() -> absl::Status {
    if (tensor->rank < 0) return sluice::Invalid("a rank cannot be negative");
    ASSIGN_OR_RETURN(
        sluice::Tensor zeros,
        sluice::Tensor::Zeros(c::DTypeOf(tensor->dtype), c::ShapeOf(*tensor)));
    *tensor = c::ToC(std::move(zeros));
    return absl::OkStatus();
  });
}

void sluice_buffer_free(sluice_buffer* buffer) { delete buffer; }

#include "tests/stress/value.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <type_traits>

#include "graph/tensor/dtype_dispatch.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::stress {
namespace {

struct Dictionary {
  std::mutex mutex;
  std::map<std::string, size_t> numbers;
  std::vector<const std::string*> texts;
};

Dictionary& TheDictionary() {
  static auto* const dictionary = new Dictionary;
  return *dictionary;
}

}  // namespace

bool IsSame(double a, double b) {
  return a == b || (std::isnan(a) && std::isnan(b));
}

bool operator==(const Value& a, const Value& b) {
  return a.dtype == b.dtype && a.shape == b.shape && a.list == b.list &&
         a.store == b.store &&
         std::ranges::equal(a.elements, b.elements, IsSame);
}

double ElementFor(const std::string& text) {
  auto& [mutex, numbers, texts] = TheDictionary();
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = numbers.try_emplace(text, texts.size());
  if (is_new) texts.push_back(&entry->first);
  return static_cast<double>(entry->second);
}

const std::string& TextOf(double element) {
  auto& [mutex, numbers, texts] = TheDictionary();
  const std::lock_guard lock(mutex);
  return *texts.at(static_cast<size_t>(element));
}

Value ToValue(const Tensor& tensor) {
  if (tensor.dtype() == DType::kObject)
    return {.dtype = DType::kObject, .store = std::make_shared<Store>()};
  Value value{tensor.dtype(), tensor.shape()};
  if (tensor.dtype() == DType::kFloat32) {
    const absl::Span<const float> floats = tensor.values<float>();
    value.elements.assign(floats.begin(), floats.end());
    return value;
  }
  value.elements.resize(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) {
    value.elements[i] = tensor.dtype() == DType::kString
                            ? ElementFor(tensor.data<std::string>()[i])
                            : DoubleAt(tensor, i);
  }
  return value;
}

Tensor ToTensor(const Value& value) {
  Tensor tensor = Tensor::Zeros(value.dtype, value.shape).value();
  const auto fill = [&]<typename T>() {
    std::ranges::transform(value.elements, tensor.mutable_data<T>(),
                           [](double x) {
                             if constexpr (std::is_same_v<T, std::string>) {
                               return TextOf(x);
                             } else {
                               return static_cast<T>(x);
                             }
                           });
  };
  Dispatch(kRealTypes + kHalfTypes + TypeList<bool, std::string>(), value.dtype,
           fill);
  return tensor;
}

}  // namespace sluice::stress

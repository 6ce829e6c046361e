#include "graph/attrs.h"

#include <algorithm>
#include <bit>

#include "absl/hash/hash.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {
namespace {

template <typename T>
bool Same(const T& a, const T& b) {
  return a == b;
}
bool Same(const double& a, const double& b) {
  return std::bit_cast<uint64_t>(a) == std::bit_cast<uint64_t>(b);
}
bool Same(const Tensor* a, const Tensor* b) { return Identical(*a, *b); }

template <typename T>
size_t HashOf(const T& value) {
  return absl::HashOf(value);
}
size_t HashOf(const Tensor* tensor) { return HashOfElements(*tensor); }

}  // namespace

const void* Attrs::Get(const std::type_info& type) const {
  const void* fields = box_ ? box_->Get(type) : nullptr;
  if (fields == nullptr) throw std::bad_cast();
  return fields;
}

bool operator==(const Attrs& a, const Attrs& b) {
  const auto same = [](const Attrs::Leaf& x, const Attrs::Leaf& y) {
    return x.index() == y.index() && std::visit(
                                         [&]<typename T>(const T& value) {
                                           return Same(value, std::get<T>(y));
                                         },
                                         x);
  };
  return a.box_ == b.box_ || std::ranges::equal(a.leaves(), b.leaves(), same);
}

size_t Attrs::Hash() const {
  size_t hash = 0;
  for (const Leaf& leaf : leaves()) {
    hash = absl::HashOf(
        hash,
        std::visit([](const auto& value) { return HashOf(value); }, leaf));
  }
  return hash;
}

}  // namespace sluice

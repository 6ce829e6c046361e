#include "graph/attrs.h"

#include <algorithm>
#include <bit>
#include <utility>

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
bool Same(const Tensor& a, const Tensor& b) { return Identical(a, b); }

template <typename T>
size_t HashOf(const T& value) {
  return absl::HashOf(value);
}
size_t HashOf(const Tensor& tensor) {
  // A prefix tells weights apart without reading them all.
  constexpr size_t kHashedBytes = 256;
  if (tensor.dtype() == DType::kString) {
    return absl::HashOf(tensor.values<std::string>().subspan(0, 4));
  }
  if (tensor.dtype() == DType::kObject) {
    return absl::HashOf(tensor.values<ObjectPtr>());
  }
  return absl::HashOf(
      tensor.dtype(), tensor.shape(),
      absl::string_view(tensor.data<char>(),
                        std::min(tensor.bytes(), kHashedBytes)));
}

auto Locate(const std::vector<Attr>& attrs, absl::string_view name) {
  return std::ranges::find_if(
      attrs, [&](const Attr& attr) { return attr.name() == name; });
}

}  // namespace

Attr::Attr(absl::string_view name) : name_(name) {}
Attr::Attr(absl::string_view name, double value) : name_(name), value_(value) {}
Attr::Attr(absl::string_view name, absl::string_view value)
    : name_(name), value_(std::in_place_type<std::string>, value) {}
Attr::Attr(absl::string_view name, absl::Span<const int64_t> value)
    : name_(name), value_(std::vector<int64_t>(value.begin(), value.end())) {}
Attr::Attr(absl::string_view name, const Tensor& value)
    : name_(name), value_(value) {}

// Out of line: inlined, the variant's code would be most of an importer.
Attr::Attr(const Attr&) = default;
Attr::Attr(Attr&&) noexcept = default;
Attr& Attr::operator=(const Attr&) = default;
Attr& Attr::operator=(Attr&&) noexcept = default;
Attr::~Attr() = default;

Attrs::Attrs(std::initializer_list<Attr> attrs) {
  attrs_.reserve(attrs.size());
  for (const Attr& attr : attrs) Set(attr);
}

void Attrs::Set(Attr attr) {
  const auto at =
      std::ranges::lower_bound(attrs_, attr.name(), {}, &Attr::name);
  if (at != attrs_.end() && at->name() == attr.name()) {
    *at = std::move(attr);
  } else {
    attrs_.insert(at, std::move(attr));
  }
}

template <typename T>
const T* Attrs::Find(absl::string_view name) const {
  const auto at = Locate(attrs_, name);
  return at == attrs_.end() ? nullptr : std::get_if<T>(&at->value());
}

bool Attrs::Has(absl::string_view name) const {
  return Locate(attrs_, name) != attrs_.end();
}

int64_t Attrs::Int(absl::string_view name, int64_t fallback) const {
  const auto* value = Find<int64_t>(name);
  return value ? *value : fallback;
}

double Attrs::Float(absl::string_view name, double fallback) const {
  if (const auto* whole = Find<int64_t>(name)) {
    return static_cast<double>(*whole);
  }
  const auto* value = Find<double>(name);
  return value ? *value : fallback;
}

const std::string& Attrs::String(absl::string_view name) const {
  static const auto* const kNone = new std::string;
  const auto* value = Find<std::string>(name);
  return value ? *value : *kNone;
}

absl::Span<const int64_t> Attrs::Ints(absl::string_view name) const {
  const auto* value = Find<std::vector<int64_t>>(name);
  return value ? absl::MakeConstSpan(*value) : absl::Span<const int64_t>();
}

const Tensor& Attrs::GetTensor(absl::string_view name) const {
  static const auto* const kNone = new Tensor;
  const auto* value = Find<Tensor>(name);
  return value ? *value : *kNone;
}

bool operator==(const Attrs& a, const Attrs& b) {
  return std::ranges::equal(
      a.attrs_, b.attrs_, [](const Attr& x, const Attr& y) {
        const auto same_as_y = [&]<typename T>(const T& value) {
          const T* other = std::get_if<T>(&y.value());
          return other != nullptr && Same(value, *other);
        };
        return x.name() == y.name() && std::visit(same_as_y, x.value());
      });
}

size_t Attrs::Hash() const {
  size_t hash = 0;
  for (const Attr& attr : attrs_) {
    const auto hash_of = [](const auto& value) { return HashOf(value); };
    hash = absl::HashOf(hash, attr.name(), std::visit(hash_of, attr.value()));
  }
  return hash;
}

}  // namespace sluice

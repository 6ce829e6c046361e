// Random numbers. Each run takes the next ticket of its node's stream and seeds
// a generator of its own with it, so concurrent runs share nothing else.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "graph/dtype_dispatch.h"
#include "graph/ops/array.h"
#include "graph/ops/array_geometry.h"
#include "kernels/array/elements.h"

namespace sluice {
namespace array {
namespace {

// SplitMix64, which takes no time to seed.
class Generator {
 public:
  explicit Generator(ops::RandomState& stream) : state_(stream.seed) {
    state_ = Bits() + stream.runs.fetch_add(1, std::memory_order_relaxed);
    state_ = Bits();
  }

  uint64_t Bits() {
    uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }
  // In [0, 1), and exact with a mantissa of `digits` bits.
  double Unit(int digits = std::numeric_limits<double>::digits) {
    return static_cast<double>(Bits() >> (64 - digits)) /
           static_cast<double>(uint64_t{1} << digits);
  }
  double Normal() {
    const double radius = std::sqrt(-2 * std::log(1 - Unit()));
    return radius * std::cos(2 * std::numbers::pi * Unit());
  }

 private:
  uint64_t state_;
};

using Draw = absl::Status (*)(const KernelContext&, Generator&);

absl::StatusOr<Kernel> Drawing(const PrepareContext& p, Draw draw) {
  if (!draw) return p.UnsupportedDType(p.output().dtype);
  // The copy of the attrs keeps the stream alive.
  return Kernel{
      .run =
          [draw, attrs = p.attrs(),
           stream = ops::RandomState::In(p.attrs())](const KernelContext& c) {
            Generator generator(*stream);
            return draw(c, generator);
          },
      .cost_ns = 10 + 3 * static_cast<double>(p.output().size())};
}

// One bit less than T holds, so that 1 + u is exact: dropout takes its floor.
template <typename T, int kDigits>
absl::Status DrawUniform(const KernelContext& c, Generator& generator) {
  const bool bounded = c.num_inputs() > 1;
  const double low = bounded ? DoubleAt(c.input(1), 0) : 0;
  const double high = bounded ? DoubleAt(c.input(2), 0) : 1;
  std::generate_n(c.output().mutable_data<T>(), c.output().size(), [&] {
    return static_cast<T>(low + generator.Unit(kDigits) * (high - low));
  });
  return absl::OkStatus();
}

template <typename T>
absl::Status DrawIntegers(const KernelContext& c, Generator& generator) {
  const int64_t low = IntAt(c.input(1), 0);
  const int64_t high = IntAt(c.input(2), 0);
  if (low >= high && c.output().size() > 0) {
    return Invalid("there is no integer in [", low, ", ", high, ")");
  }
  const unsigned __int128 span = static_cast<uint64_t>(high) - low;
  std::generate_n(c.output().mutable_data<T>(), c.output().size(), [&] {
    return static_cast<T>(low + (generator.Bits() * span >> 64));
  });
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareUniform(const PrepareContext& p) {
  const DType dtype = p.output().dtype;
  Draw draw = nullptr;
  if (dtype == DType::kFloat16) draw = DrawUniform<Float16, 10>;
  if (dtype == DType::kFloat32) draw = DrawUniform<float, 23>;
  if (dtype == DType::kFloat64) draw = DrawUniform<double, 52>;
  if (dtype == DType::kInt32) draw = DrawIntegers<int32_t>;
  if (dtype == DType::kInt64) draw = DrawIntegers<int64_t>;
  return Drawing(p, draw);
}

template <typename T, bool kTruncated>
absl::Status DrawNormal(const KernelContext& c, Generator& generator) {
  std::generate_n(c.output().mutable_data<T>(), c.output().size(), [&] {
    double value = generator.Normal();
    while (kTruncated && std::abs(value) >= 2) value = generator.Normal();
    return static_cast<T>(value);
  });
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareNormal(const PrepareContext& p) {
  Draw draw = nullptr;
  Dispatch(kFloatTypes, p.output().dtype, [&]<typename T>() {
    draw = p.attrs().Bool("truncated") ? &DrawNormal<T, true>
                                       : &DrawNormal<T, false>;
  });
  return Drawing(p, draw);
}

// Classes whose logit is not finite are never drawn, unless all are such.
template <typename T>
absl::Status DrawClasses(const KernelContext& c, Generator& generator) {
  const int64_t classes = c.input(0).dim(1);
  const int64_t count = c.output().dim(1);
  ASSIGN_OR_RETURN(Tensor scratch, c.Temporary(DType::kFloat64, {classes}));
  double* running = scratch.mutable_data<double>();
  for (int64_t row = 0; row < c.input(0).dim(0); ++row) {
    const T* logits = c.input(0).data<T>() + row * classes;
    T largest = std::numeric_limits<T>::lowest();
    for (int64_t i = 0; i < classes; ++i) {
      if (std::isfinite(logits[i])) largest = std::max(largest, logits[i]);
    }
    double total = 0;
    for (int64_t i = 0; i < classes; ++i) {
      if (std::isfinite(logits[i])) total += std::exp(logits[i] - largest);
      running[i] = total;
    }
    for (int64_t i = 0; i < count; ++i) {
      const double* drawn = std::upper_bound(running, running + classes - 1,
                                             generator.Unit() * total);
      SetIndex(c.output(), row * count + i, drawn - running);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareCategorical(const PrepareContext& p) {
  Draw draw = nullptr;
  if (!Dispatch(kFloatTypes, p.input(0).dtype,
                [&]<typename T>() { draw = DrawClasses<T>; })) {
    return p.UnsupportedDType(p.input(0).dtype);
  }
  return Drawing(p, draw);
}

}  // namespace
}  // namespace array

void AddRandomKernels(KernelRegistry& registry) {
  registry.Add(ops::kRandomUniform, array::PrepareUniform);
  registry.Add(ops::kRandomNormal, array::PrepareNormal);
  registry.Add(ops::kRandomCategorical, array::PrepareCategorical);
}

}  // namespace sluice

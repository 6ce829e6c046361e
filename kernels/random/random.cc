// Random numbers. Each run has a generator of its own, from an input or from
// the next ticket of its node's stream, so concurrent runs share nothing else.

#include "graph/ops/random/random.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <type_traits>

#include "graph/tensor/dtype_dispatch.h"
#include "kernels/array/elements.h"
#include "kernels/pacer.h"

namespace sluice {
namespace {

// The bits in the mantissa of T.
template <typename T>
constexpr int kMantissa = std::numeric_limits<T>::digits - 1;
template <>
constexpr int kMantissa<Float16> = 10;
template <>
constexpr int kMantissa<BFloat16> = 7;

// Philox-4x32-10, which takes no time to seed. Seeded models depend on the very
// way in which its words become numbers.
class Generator {
 public:
  Generator(uint64_t key, uint64_t counter_low, uint64_t counter_high)
      : key_(key), counter_low_(counter_low), counter_high_(counter_high) {}

  uint32_t Word() {
    if (used_ == block_.size()) Refill();
    return block_[used_++];
  }
  uint64_t TwoWords() {
    const uint64_t low = Word();
    return uint64_t{Word()} << 32 | low;
  }
  // In [0, 1), and so coarse that 1 + u is exact: dropout takes its floor.
  template <typename T>
  double Unit() {
    constexpr uint64_t kSteps = uint64_t{1} << kMantissa<T>;
    uint64_t bits = Word();
    if (kMantissa < T >> 32) bits = bits << 32 | Word();
    return static_cast<double>(bits % kSteps) / kSteps;
  }
  // Two of them, by the method of Box and Muller.
  template <typename T>
  std::array<double, 2> Normals() {
    const double radius = std::sqrt(-2 * std::log(std::max(Unit<T>(), 1e-7)));
    const double angle = 2 * std::numbers::pi * Unit<T>();
    return {radius * std::sin(angle), radius * std::cos(angle)};
  }

 private:
  static uint32_t Low(uint64_t x) { return static_cast<uint32_t>(x); }
  static uint32_t High(uint64_t x) { return x >> 32; }

  void Refill() {
    block_ = {Low(counter_low_), High(counter_low_), Low(counter_high_),
              High(counter_high_)};
    for (uint32_t round = 0; round < 10; ++round) {
      const uint64_t a = uint64_t{0xd2511f53} * block_[0];
      const uint64_t b = uint64_t{0xcd9e8d57} * block_[2];
      block_ = {High(b) ^ block_[1] ^ (Low(key_) + round * 0x9e3779b9), Low(b),
                High(a) ^ block_[3] ^ (High(key_) + round * 0xbb67ae85),
                Low(a)};
    }
    counter_high_ += ++counter_low_ == 0;
    used_ = 0;
  }

  uint64_t key_;
  uint64_t counter_low_;
  uint64_t counter_high_;
  std::array<uint32_t, 4> block_;
  size_t used_ = 4;
};

absl::StatusOr<Kernel> PrepareScrambleSeed(const PrepareContext&) {
  return Kernel{.run = [](const KernelContext& c) {
    Generator mixer(0x02461e293ec8f720, IntAt(c.input(0), 0),
                    IntAt(c.input(0), 1));
    uint64_t* state = c.output().mutable_data<uint64_t>();
    state[0] = mixer.TwoWords();
    state[1] = 0;
    state[2] = mixer.TwoWords();
    return absl::OkStatus();
  }};
}

constexpr int64_t kDrawNs = 4;

using Draw = absl::Status (*)(const KernelContext&, Generator&);

absl::StatusOr<Kernel> Drawing(const PrepareContext& p, Draw draw,
                               std::shared_ptr<ops::RandomState> stream) {
  if (!draw) return p.UnsupportedDType(p.output().dtype);
  Kernel kernel{.cost_ns =
                    20 + kDrawNs * static_cast<double>(p.output().size())};
  if (!p.op().is(Op::kStateful)) {
    kernel.run = [draw](const KernelContext& c) {
      const auto* state = c.input(c.num_inputs() - 1).data<uint64_t>();
      Generator generator(state[0], state[1], state[2]);
      return draw(c, generator);
    };
    return kernel;
  }
  kernel.run = [draw, stream = std::move(stream)](const KernelContext& c) {
    Generator generator(stream->seed, 0,
                        stream->runs.fetch_add(1, std::memory_order_relaxed));
    return draw(c, generator);
  };
  return kernel;
}

template <typename T>
absl::Status DrawUniform(const KernelContext& c, Generator& generator) {
  const bool bounded = c.num_inputs() > 2;
  const double low = bounded ? DoubleAt(c.input(1), 0) : 0;
  const double high = bounded ? DoubleAt(c.input(2), 0) : 1;
  Pacer pacer(c);
  std::generate_n(c.output().mutable_data<T>(), c.output().size(), [&] {
    pacer.Spend(kDrawNs);
    return static_cast<T>(low + generator.Unit<T>() * (high - low));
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
  const uint64_t span = static_cast<uint64_t>(high) - low;
  Pacer pacer(c);
  std::generate_n(c.output().mutable_data<T>(), c.output().size(), [&] {
    pacer.Spend(kDrawNs);
    const uint64_t bits =
        sizeof(T) > 4 ? generator.TwoWords() : generator.Word();
    return static_cast<T>(low + bits % span);
  });
  return absl::OkStatus();
}

constexpr auto kDrawnFloats = kFloatTypes + kHalfTypes;

absl::StatusOr<Kernel> PrepareUniform(const PrepareContext& p) {
  Draw draw = nullptr;
  Dispatch(kDrawnFloats, p.output().dtype,
           [&]<typename T>() { draw = DrawUniform<T>; });
  Dispatch(TypeList<int32_t, int64_t>(), p.output().dtype,
           [&]<typename T>() { draw = DrawIntegers<T>; });
  return Drawing(p, draw, p.attrs<ops::RandomAttrs>().stream);
}

template <typename T, bool kTruncated>
absl::Status DrawNormal(const KernelContext& c, Generator& generator) {
  using Precision =
      std::conditional_t<std::is_same_v<T, double>, double, float>;
  T* y = c.output().mutable_data<T>();
  Pacer pacer(c);
  for (const T* end = y + c.output().size(); y < end;) {
    pacer.Spend(10 * kDrawNs);
    for (const double value : generator.Normals<Precision>()) {
      if (y == end || (kTruncated && std::abs(value) >= 2)) continue;
      *y++ = static_cast<T>(value);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareNormal(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::RandomAttrs>();
  Draw draw = nullptr;
  Dispatch(kDrawnFloats, p.output().dtype, [&]<typename T>() {
    draw = attrs.truncated ? &DrawNormal<T, true> : &DrawNormal<T, false>;
  });
  return Drawing(p, draw, attrs.stream);
}

// Classes whose logit is not finite are never drawn, unless all are such.
template <typename T>
absl::Status DrawClasses(const KernelContext& c, Generator& generator) {
  const int64_t classes = c.input(0).dim(1);
  const int64_t count = c.output().dim(1);
  ASSIGN_OR_RETURN(Tensor scratch, c.Temporary(DType::kFloat64, {classes}));
  double* running = scratch.mutable_data<double>();
  Pacer pacer(c);
  for (int64_t row = 0; row < c.input(0).dim(0); ++row) {
    const T* logits = c.input(0).data<T>() + row * classes;
    T largest = std::numeric_limits<T>::lowest();
    for (int64_t i = 0; i < classes; ++i) {
      if (std::isfinite(logits[i])) largest = std::max(largest, logits[i]);
    }
    double total = 0;
    for (int64_t i = 0; i < classes; ++i) {
      pacer.Spend(kDrawNs);
      if (std::isfinite(logits[i])) total += std::exp(logits[i] - largest);
      running[i] = total;
    }
    for (int64_t i = 0; i < count; ++i) {
      pacer.Spend(10 * kDrawNs);
      const double* drawn = std::upper_bound(running, running + classes - 1,
                                             generator.Unit<double>() * total);
      array::SetIndex(c.output(), row * count + i, drawn - running);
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
  return Drawing(p, draw, p.attrs<ops::CategoricalAttrs>().stream);
}

}  // namespace

void AddRandomKernels(KernelRegistry& registry) {
  registry.Add(ops::kRandomUniform, PrepareUniform);
  registry.Add(ops::kRandomNormal, PrepareNormal);
  registry.Add(ops::kRandomCategorical, PrepareCategorical);
  registry.Add(ops::kSeededUniform, PrepareUniform);
  registry.Add(ops::kSeededNormal, PrepareNormal);
  registry.Add(ops::kSeededCategorical, PrepareCategorical);
  registry.Add(ops::kScrambleSeed, PrepareScrambleSeed);
}

}  // namespace sluice

#include "kernels/simd/program.h"

#include "graph/ops/math/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/program.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/simd/tile-inl.h"
#include "kernels/simd/vector_math-inl.h"

#ifndef KERNELS_SIMD_PROGRAM_BITS_
#define KERNELS_SIMD_PROGRAM_BITS_
namespace sluice::simd {
namespace {

// An instruction is a path through a few two-way branches. Processors learn
// thousands of those in a row, and far fewer jumps through a table.
enum Bit : uint32_t {
  kCompares = 1 << 0,  // Maximum or Minimum
  kScales = 1 << 1,    // Mul or Div; with neither, Add or Sub
  kSecond = 1 << 2,    // of such a pair
  kRepeatsA = 1 << 3,
  kRepeatsB = 1 << 4,
};

}  // namespace
}  // namespace sluice::simd
#endif

HWY_BEFORE_NAMESPACE();
namespace sluice::simd::HWY_NAMESPACE {
namespace {

// Each way to hold an operand says how many vectors it takes.
template <int kCount>
struct WholeVectors {
  static constexpr int kVectors = kCount;
  HWY_INLINE Vector Load(const float* from) const {
    return hn::LoadU(Floats(), from);
  }
  HWY_INLINE void Store(Vector value, float* to) const {
    hn::StoreU(value, Floats(), to);
  }
};

// A masked store would not be forwarded to the next op's load.
struct OneFloat {
  static constexpr int kVectors = 1;
  HWY_INLINE static Vector Load(const float* from) {
    return math::Splat(*from);
  }
  HWY_INLINE static void Store(Vector value, float* to) {
    *to = hn::GetLane(value);
  }
};

struct FewFloats : FirstLanes {
  static constexpr int kVectors = 1;
  HWY_INLINE explicit FewFloats(int64_t count) : FirstLanes(count) {}
};

template <typename Access>
HWY_INLINE void Step(uint32_t instruction, void* const* addresses, size_t at,
                     const Access& access) {
  constexpr int kVectors = Access::kVectors;
  Vector x[2][kVectors];
  SLUICE_UNROLL for (int side = 0; side < 2; ++side) {
    const float* from = static_cast<const float*>(addresses[side]);
    if (instruction & (kRepeatsA << side)) {
      SLUICE_UNROLL for (Vector& v : x[side]) v = math::Splat(*from);
    } else {
      SLUICE_UNROLL for (int i = 0; i < kVectors; ++i) x[side][i] =
          access.Load(from + at + i * kLanes);
    }
  }
  float* const out = static_cast<float*>(addresses[2]) + at;
#define SLUICE_EACH(f)                             \
  SLUICE_UNROLL for (int i = 0; i < kVectors; ++i) \
      access.Store(f(x[0][i], x[1][i]), out + i * kLanes)
  if (instruction & kCompares) {
    if (instruction & kSecond) {
      SLUICE_EACH(math::Minimum);
    } else {
      SLUICE_EACH(math::Maximum);
    }
  } else if (instruction & kScales) {
    if (instruction & kSecond) {
      SLUICE_EACH(hn::Div);
    } else {
      SLUICE_EACH(hn::Mul);
    }
  } else if (instruction & kSecond) {
    SLUICE_EACH(hn::Sub);
  } else {
    SLUICE_EACH(hn::Add);
  }
#undef SLUICE_EACH
}

template <typename Access>
void RunFixed(const uint32_t* instructions, size_t count,
              void* const* addresses, size_t) {
  for (size_t i = 0; i < count; ++i)
    Step(instructions[i], addresses + 3 * i, 0, Access());
}

void RunAny(const uint32_t* instructions, size_t count, void* const* addresses,
            size_t length) {
  const size_t whole = length / kLanes * kLanes;
  const FewFloats rest(length - whole);
  for (size_t i = 0; i < count; ++i, addresses += 3) {
    for (size_t at = 0; at < whole; at += kLanes)
      Step(instructions[i], addresses, at, WholeVectors<1>());
    if (whole < length) Step(instructions[i], addresses, whole, rest);
  }
}

Program ProgramFor(int64_t length) {
  if (length == 1) return RunFixed<OneFloat>;
  if (length == kLanes) return RunFixed<WholeVectors<1>>;
  if (length == 2 * kLanes) return RunFixed<WholeVectors<2>>;
  if (length == 4 * kLanes) return RunFixed<WholeVectors<4>>;
  return RunAny;
}

}  // namespace
}  // namespace sluice::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice::simd {

HWY_EXPORT(ProgramFor);

std::optional<uint32_t> InstructionFor(const Op& op, bool repeats_a,
                                       bool repeats_b) {
  const uint32_t repeats =
      (repeats_a ? kRepeatsA : 0U) | (repeats_b ? kRepeatsB : 0U);
  if (&op == &ops::kAdd) return repeats;
  if (&op == &ops::kSub) return repeats | kSecond;
  if (&op == &ops::kMul) return repeats | kScales;
  if (&op == &ops::kDiv) return repeats | kScales | kSecond;
  if (&op == &ops::kMaximum) return repeats | kCompares;
  if (&op == &ops::kMinimum) return repeats | kCompares | kSecond;
  return std::nullopt;
}

Program FindProgram(int64_t length) {
  return HWY_DYNAMIC_DISPATCH(ProgramFor)(length);
}

}  // namespace sluice::simd
#endif  // HWY_ONCE

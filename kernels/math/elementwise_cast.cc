#include <charconv>
#include <cmath>
#include <limits>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "graph/ops/math/elementwise.h"
#include "kernels/math/arithmetic.h"
#include "kernels/math/split.h"
#include "kernels/simd/float16.h"

namespace sluice {
namespace {

// C++ leaves NaN and values out of range undefined. These are the results of
// the x86 instructions, and so of TensorFlow and ONNX Runtime there.
template <typename To, typename From>
To Truncate(From x) {
  if constexpr (std::is_same_v<To, uint64_t>) {
    if (x >= 0x1p63F && x < 0x1p64F) return static_cast<To>(x);
  }
  constexpr bool kIsWide = sizeof(To) == 8 || std::is_same_v<To, uint32_t>;
  using Wide = std::conditional_t<kIsWide, int64_t, int32_t>;
  constexpr auto kLowest = static_cast<From>(std::numeric_limits<Wide>::min());
  return static_cast<To>(
      static_cast<Wide>(std::abs(x) < -kLowest ? x : kLowest));
}

template <typename To, typename From>
To Convert(From x) {
  if constexpr (std::is_same_v<From, To>) {
    return x;
  } else if constexpr (IsHalf(kDTypeOf<From>)) {
    return Convert<To>(static_cast<float>(x));
  } else if constexpr (std::is_same_v<To, bool>) {
    return x != From{0};
  } else if constexpr (IsComplex(kDTypeOf<From>) && !IsComplex(kDTypeOf<To>)) {
    return Convert<To>(x.real());
  } else if constexpr (IsHalf(kDTypeOf<To>)) {
    return static_cast<To>(static_cast<float>(x));
  } else if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    return Truncate<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

template <typename From, typename To>
void CastRow(const void* a, const void*, void* out, size_t n) {
  const auto* from = static_cast<const From*>(a);
  auto* to = static_cast<To*>(out);
  if constexpr (requires { simd::Convert(from, to, n); }) {
    simd::Convert(from, to, n);
  } else {
    for (size_t i = 0; i < n; ++i) to[i] = Convert<To>(from[i]);
  }
}

// The fewest digits that read back as `x`.
template <typename T>
std::string FloatText(T x) {
  if (std::isnan(x)) return "NaN";
  if (std::isinf(x)) return x < 0 ? "-INF" : "INF";
  const bool moderate = x == 0 || (std::abs(x) >= 1e-4F && std::abs(x) < 1e16F);
  char text[32];
  const auto format =
      moderate ? std::chars_format::fixed : std::chars_format::scientific;
  return {text, std::to_chars(text, std::end(text), x, format).ptr};
}

std::string ElementText(const Tensor& x, int64_t i) {
  switch (x.dtype()) {
    case DType::kString:
      return x.data<std::string>()[i];
    case DType::kFloat16:
    case DType::kBFloat16:
    case DType::kFloat32:
      return FloatText(static_cast<float>(DoubleAt(x, i)));
    case DType::kFloat64:
      return FloatText(DoubleAt(x, i));
    case DType::kUint64:
      return absl::StrCat(x.data<uint64_t>()[i]);
    default:
      return absl::StrCat(IntAt(x, i));
  }
}

absl::Status WriteStrings(const KernelContext& c) {
  for (int64_t i = 0; i < c.input(0).size(); ++i) {
    c.output().mutable_data<std::string>()[i] = ElementText(c.input(0), i);
  }
  return absl::OkStatus();
}

absl::Status ReadStrings(const KernelContext& c) {
  const DType dtype = c.output().dtype();
  // A double would round large integers.
  const bool exact = IsInteger(dtype);
  const Row from_bits = FindCastRow(DType::kUint64, dtype);
  const Row from_double = FindCastRow(DType::kFloat64, dtype);
  for (int64_t i = 0; i < c.input(0).size(); ++i) {
    const std::string& text = c.input(0).data<std::string>()[i];
    void* out = At(c.output().mutable_data(), i, DTypeSize(dtype));
    if (uint64_t bits = 0; exact && absl::SimpleAtoi(text, &bits)) {
      from_bits(&bits, nullptr, out, 1);
    } else if (int64_t whole = 0; exact && absl::SimpleAtoi(text, &whole)) {
      from_bits(&whole, nullptr, out, 1);
    } else if (double real = 0; absl::SimpleAtod(text, &real)) {
      from_double(&real, nullptr, out, 1);
    } else {
      return Invalid("'", absl::Utf8SafeCHexEscape(text.substr(0, 40)),
                     "' is not a number");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareCast(const PrepareContext& p) {
  const DType from = p.input(0).dtype;
  const DType to = p.output().dtype;
  if (to == DType::kString) {
    if (IsComplex(from)) {
      return Unsupported("cannot cast ", NameOf(from), " to string");
    }
    return Kernel{.run = WriteStrings};
  }
  if (from == DType::kString) return Kernel{.run = ReadStrings};
  const bool is_scalar = (IsHalf(from) || IsHalf(to)) &&
                         from != DType::kFloat32 && to != DType::kFloat32;
  return UnaryKernel(p, FindCastRow(from, to), is_scalar ? 2 : 0.2);
}

}  // namespace

Row FindCastRow(DType from, DType to) {
  static constexpr auto kTypes = kNumberTypes + kHalfTypes;
  // Compilers do not vectorise loads of bool.
  if (from == DType::kBool) from = DType::kUint8;
  Row row = nullptr;
  Dispatch(kTypes, from, [&]<typename From>() {
    Dispatch(kTypes + kBoolType, to,
             [&]<typename To>() { row = CastRow<From, To>; });
  });
  return row;
}

void AddMathElementwiseCastKernels(KernelRegistry& registry) {
  registry.Add(ops::kCast, PrepareCast);
}

}  // namespace sluice

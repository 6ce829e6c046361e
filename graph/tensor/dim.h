// A size that may not be known until a run, and arithmetic on such sizes.
//
// Shape rules are written once, on Dims. Given numbers they compute numbers,
// and given symbols they build formulas (graph/tensor/symbols.h).

#ifndef GRAPH_TENSOR_DIM_H_
#define GRAPH_TENSOR_DIM_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "sluice/tensor.h"

namespace sluice {

// In a Shape, as in the files that models come in.
inline constexpr int64_t kUnknownDim = -1;

struct Formula;

// A number, a formula over symbols, or unknown.
class Dim {
 public:
  Dim() = default;
  // NOLINTNEXTLINE: an element of a Shape, so a negative one is unknown.
  Dim(int64_t size)
      : number_(std::max(size, kUnknownDim)), is_number_(size >= 0) {}
  explicit Dim(const Formula& formula) : formula_(&formula) {}
  // A number of either sign, such as the -1 in the shape for a Reshape.
  static Dim Integer(int64_t value) {
    Dim dim(0);
    dim.number_ = value;
    return dim;
  }

  bool is_known() const { return is_number_ || formula_ != nullptr; }
  bool is_number() const { return is_number_; }
  // Whether the shapes of the feeds decide it, and so no data does.
  bool is_sized() const;

  // kUnknownDim unless it is one.
  int64_t number() const { return number_; }
  // Null unless it is one.
  const Formula* formula() const { return formula_; }
  // Its value for inputs of a usual size, by which plans weigh their choices.
  int64_t nominal() const;

  // "3", "2*s0+1" or "?".
  std::string ToString() const;

  // Whether they say the same, as two unknown ones do. See also IsEqual.
  friend bool operator==(const Dim&, const Dim&) = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Dim& dim) {
    return H::combine(std::move(hash), dim.number_, dim.formula_);
  }

 private:
  const Formula* formula_ = nullptr;
  int64_t number_ = kUnknownDim;
  bool is_number_ = false;
};

using Dims = absl::InlinedVector<Dim, 4>;
using DimsView = absl::Span<const Dim>;

Dims DimsOf(absl::Span<const int64_t> shape);
// kUnknownDim stands for those that are not numbers.
Shape NumbersOf(DimsView dims);
// "[s0,3]".
std::string DimsString(DimsView dims);

// In arithmetic, a negative number is a number.
struct DimOperand : Dim {
  DimOperand(const Dim& dim) : Dim(dim) {}            // NOLINT
  DimOperand(int64_t value) : Dim(Integer(value)) {}  // NOLINT
};

// Unknown if an operand is. Numbers saturate, which the limits then refuse.
Dim operator+(const DimOperand& a, const DimOperand& b);
Dim operator-(const DimOperand& a, const DimOperand& b);
Dim operator*(const DimOperand& a, const DimOperand& b);
Dim ProductOf(DimsView dims);
// Rounds down. The divisor must be positive.
Dim FloorQuotient(const DimOperand& a, const DimOperand& b);
Dim MinOf(const DimOperand& a, const DimOperand& b);
Dim MaxOf(const DimOperand& a, const DimOperand& b);

// Questions about sizes. There is no answer if it depends on data. If it
// depends on the feeds' shapes, the plan takes one, which becomes its
// assumption: that of the request it is made for or, ahead of any, the `likely`
// one.
std::optional<bool> IsEqual(const DimOperand& a, const DimOperand& b,
                            bool likely);
std::optional<bool> IsLess(const DimOperand& a, const DimOperand& b,
                           bool likely);

// For checks: these are unlikely, and false if there is no answer.
inline bool Differ(const DimOperand& a, const DimOperand& b) {
  return !IsEqual(a, b, /*likely=*/true).value_or(true);
}
inline bool Exceeds(const DimOperand& a, const DimOperand& b) {
  return IsLess(b, a, /*likely=*/false).value_or(false);
}
// Likely, and false if there is no answer.
inline bool IsPositive(const DimOperand& a) {
  return IsLess(0, a, /*likely=*/true).value_or(false);
}

// For rewrites: whether they are sure to be equal. It takes an assumption only
// for sizes that usually are.
bool Coincide(const Dim& a, const Dim& b);
bool Coincide(DimsView a, DimsView b);

// Of two sizes that are equal, the one that says more.
Dim Simpler(const Dim& a, const Dim& b);

}  // namespace sluice

#endif  // GRAPH_TENSOR_DIM_H_

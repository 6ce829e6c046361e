// The reference's rules for variables, tables, strings and quantised tensors.

#include <algorithm>
#include <cmath>
#include <string>

#include "absl/strings/ascii.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/quantized/integer_products.h"
#include "graph/ops/quantized/quantize.h"
#include "graph/ops/state/table.h"
#include "graph/ops/state/variable.h"
#include "graph/ops/text/text.h"
#include "tests/stress/reference_rule.h"

namespace sluice::stress::reference {
namespace {

Value Map(const Value& x, DType dtype, absl::FunctionRef<double(double)> f) {
  return Make(dtype, x.shape, [&](const Shape& i) { return f(At(x, i)); });
}

// To the nearest number of 16 bits, and to the even one of two.
double RoundedToHalf(DType dtype, double x) {
  if (x == 0 || !std::isfinite(x)) return x;
  const int last_place = dtype == DType::kFloat16
                             ? std::max(std::ilogb(x), -14) - 10
                             : std::ilogb(x) - 7;
  return std::ldexp(std::nearbyint(std::ldexp(x, -last_place)), last_place);
}

// Only integers become strings.
Values Cast(const Call& c) {
  const ops::CastAttrs& to = c.attrs.As<ops::CastAttrs>();
  return {Map(c[0], to.dtype, [&](double x) {
    if (to.dtype == DType::kString)
      return ElementFor(std::to_string(static_cast<int64_t>(x)));
    return to.rounds ? RoundedToHalf(to.dtype, x) : x;
  })};
}

Values NewVariable(const Call& c) {
  Value declared;
  for (const Dim& dim : c.attrs.As<ops::NewVariableAttrs>().type.dims)
    declared.shape.push_back(dim.number());
  const Store store = {{1, std::make_shared<const Value>(declared)}};
  return {{.dtype = DType::kObject, .store = std::make_shared<Store>(store)}};
}

Values ReadVariable(const Call& c) {
  Require(c[0].store->contains(0));
  return {*c[0].store->at(0)};
}

Values AssignVariable(const Call& c) {
  Require(std::ranges::equal(
      c[0].store->at(1)->shape, c[1].shape,
      [](int64_t want, int64_t got) { return want < 0 || want == got; }));
  (*c[0].store)[0] = c.inputs[1];
  return {};
}

// Adds or subtracts.
Values UpdateVariable(const Call& c) {
  const Value old = ReadVariable(c)[0];
  Require(old.shape == c[1].shape);
  const bool adds = c.attrs.As<ops::UpdateVariableAttrs>().update ==
                    ops::VariableUpdate::kAdd;
  (*c[0].store)[0] = std::make_shared<const Value>(
      Make(old.dtype, old.shape, [&](const Shape& i) {
        return At(old, i) + (adds ? At(c[1], i) : -At(c[1], i));
      }));
  return {};
}

Values TableInsert(const Call& c) {
  const Shape shape(c[2].shape.begin() + Rank(c[1]), c[2].shape.end());
  auto next = c[2].elements.begin();
  for (const double key : c[1].elements) {
    (*c[0].store)[key] = std::make_shared<const Value>(
        Make(c[2].dtype, shape, [&](const Shape&) { return *next++; }));
  }
  return {};
}

Values TableFill(const Call& c) {
  c[0].store->clear();
  return TableInsert(c);
}

Values TableRemove(const Call& c) {
  for (const double key : c[1].elements) c[0].store->erase(key);
  return {};
}

// Of one key.
Values TableFind(const Call& c) {
  const auto found = c[0].store->find(c[1].elements.at(0));
  return {found == c[0].store->end() ? c[2] : *found->second};
}

// Of two.
Values StringJoin(const Call& c) {
  const std::string& separator = c.attrs.As<ops::StringJoinAttrs>().separator;
  return {
      Make(DType::kString, Joint(c[0].shape, c[1].shape), [&](const Shape& i) {
        return ElementFor(TextOf(At(c[0], i)) + separator +
                          TextOf(At(c[1], i)));
      })};
}

Values StringCase(const Call& c) {
  return {Map(c[0], DType::kString, [&](double x) {
    return ElementFor(c.attrs.As<ops::StringCaseAttrs>().upper
                          ? absl::AsciiStrToUpper(TextOf(x))
                          : absl::AsciiStrToLower(TextOf(x)));
  })};
}

Values StringLength(const Call& c) {
  return {Map(c[0], DType::kInt32,
              [](double x) { return static_cast<double>(TextOf(x).size()); })};
}

Values Quantize(const Call& c) {
  const double lowest = c[2].dtype == DType::kInt8 ? -128 : 0;
  return {Map(c[0], c[2].dtype, [&](double x) {
    if (std::isnan(x)) return lowest;
    return std::clamp(std::nearbyint(x / c[1].elements[0]) + c[2].elements[0],
                      lowest, lowest + 255);
  })};
}

// Scales are one value, one for each column, or a matrix for blocks of rows.
Values Dequantize(const Call& c) {
  const int64_t block = c.attrs.As<ops::DequantizeAttrs>().block;
  return {Make(DType::kFloat32, c[0].shape, [&](const Shape& i) {
    const Shape j = block > 0 ? With(i, 0, i[0] / block) : i;
    return (At(c[0], i) - At(c[2], j)) * At(c[1], j);
  })};
}

Values IntegerMatMul(const Call& c) {
  const auto centred = [&](int input) {
    return Make(DType::kInt32, c[input].shape, [&](const Shape& i) {
      return At(c[input], i) - At(c[input + 2], i);
    });
  };
  return {Product(centred(0), centred(1), DType::kInt32)};
}

}  // namespace

Rules OtherRules() {
  return {{&ops::kCast, Cast},
          {&ops::kNewVariable, NewVariable},
          {&ops::kReadVariable, ReadVariable},
          {&ops::kAssignVariable, AssignVariable},
          {&ops::kUpdateVariable, UpdateVariable},
          {&ops::kTableFill, TableFill},
          {&ops::kTableInsert, TableInsert},
          {&ops::kTableRemove, TableRemove},
          {&ops::kTableFind, TableFind},
          {&ops::kStringJoin, StringJoin},
          {&ops::kStringCase, StringCase},
          {&ops::kStringLength, StringLength},
          {&ops::kQuantize, Quantize},
          {&ops::kDequantize, Dequantize},
          {&ops::kDequantizeAlong, Dequantize},
          {&ops::kIntegerMatMul, IntegerMatMul}};
}

}  // namespace sluice::stress::reference

#include "tests/stress/draft.h"

#include <algorithm>
#include <utility>

#include "graph/core_ops.h"
#include "graph/ops/math/elementwise.h"
#include "graph/tensor/tensor_util.h"
#include "tests/stress/value.h"

namespace sluice::stress {

bool Term::is_concrete() const {
  return std::ranges::all_of(shape, [](int64_t dim) { return dim > 0; });
}

Tensor RandomFloats(Dice& dice, const Shape& shape, double scale, DType dtype) {
  Value value{dtype, shape, std::vector<double>(NumElements(shape))};
  std::ranges::generate(value.elements, [&] { return scale * dice.Real(); });
  return ToTensor(value);
}

Tensor RandomWords(Dice& dice, const Shape& shape) {
  Tensor tensor = Tensor::Zeros(DType::kString, shape).value();
  std::generate_n(tensor.mutable_data<std::string>(), tensor.size(), [&] {
    return dice.OneOf({"", "a", "A", "2", "Too long to lie in a string"});
  });
  return tensor;
}

std::optional<Term> Draft::Find(Filter filter) {
  std::vector<const Term*> found;
  for (const Term& term : scope) {
    if (filter(term)) found.push_back(&term);
  }
  if (found.empty()) return std::nullopt;
  return *(dice.Percent(45) ? found.back() : dice.From(found));
}

Term Draft::Float() { return *Find(&Term::is_float); }

Term Draft::Integer() {
  return *Find([](const Term& x) { return x.dtype == DType::kInt32; });
}

Term Draft::Boolean() {
  return *Find([](const Term& x) { return x.dtype == DType::kBool; });
}

Term Draft::Like(const Term& x) {
  return Find([&](const Term& y) {
           return y.dtype == x.dtype && y.shape == x.shape && y.list == x.list;
         })
      .value_or(x);
}

Output Draft::Partner(const Term& x) {
  const std::optional<Term> found = Find([&](const Term& y) {
    return y.is_float() && y.rank() <= x.rank() &&
           std::equal(y.shape.rbegin(), y.shape.rend(), x.shape.rbegin(),
                      [](int64_t a, int64_t b) { return a == 1 || a == b; });
  });
  if (found && dice.Percent(70)) return found->output;
  if (x.rank() > 0 && x.shape.back() > 0 && dice.Percent(50))
    return Weights({x.shape.back()});
  return Real(dice.OneOf({0.0, 1.0, -1.0, 0.5, 0.3}));
}

Output Draft::Index(Output limit) {
  return Add(ops::kFloorMod, {Integer().output, limit});
}

Output Draft::Constant(const Tensor& value) {
  return dice.Percent(75) ? builder.Literal(value)
                          : Add(ops::kConst({.value = value}), {});
}

Output Draft::Real(double value) {
  return Constant(Tensor::Scalar(static_cast<float>(value)));
}

Output Draft::Int(int value) { return Constant(Tensor::Scalar(value)); }

Output Draft::Weights(const Shape& shape, double scale) {
  return Constant(RandomFloats(dice, shape, scale));
}

Output Draft::Add(const Operation& operation, Outputs inputs) {
  Outputs controls;
  if (dice.Percent(4)) {
    const Output other = dice.From(scope).output;
    controls.push_back(dice.Percent(50) ? other : other.AsControl());
  }
  return builder.Add(operation, inputs, controls);
}

Term Draft::Keep(Term term) {
  scope.push_back(term);
  return term;
}

Term Draft::Step(const Term& like, const Operation& operation, Outputs inputs) {
  const Term result = like.At(Add(operation, std::move(inputs)));
  return dice.Percent(8) ? Keep(result) : result;
}

}  // namespace sluice::stress

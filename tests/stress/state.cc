// Recipes for variables and tables. Each use waits for the one before through
// the handle, which also takes that order through branches and loops.

#include <memory>
#include <string>

#include "graph/core_ops.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/state/lookup_table.h"
#include "graph/ops/state/table.h"
#include "graph/ops/state/variable.h"
#include "graph/tensor/tensor_util.h"
#include "tests/stress/draft.h"

namespace sluice::stress {
namespace {

enum class Kind { kVariable, kFixedTable, kMutableTable };

class Exercise {
 public:
  // What is stored has the type of `like`.
  Exercise(Draft& draft, Kind kind, Term like)
      : d_(draft),
        kind_(kind),
        like_(std::move(like)),
        has_text_keys_(draft.dice.Percent(40)) {}

  void Run() {
    Read(Steps(kind_ == Kind::kVariable ? NewVariable() : NewTable(), 2));
  }

 private:
  Output After(Output handle, Output use) {
    return d_.builder.Add(ops::kIdentity, {handle}, {use.AsControl()});
  }

  Output NewVariable() {
    Shape shape = like_.shape;
    for (int64_t& dim : shape) dim = std::max<int64_t>(dim, -1);
    const Output handle = d_.Add(
        ops::kNewVariable({"v", TensorInfo::Of(like_.dtype, shape)}), {});
    return After(handle, d_.Add(ops::kAssignVariable, {handle, like_.output}));
  }

  // Every run fills it alike.
  Output NewTable() {
    const Tensor keys = has_text_keys_ ? Tensor::Vector<std::string>({"0", "2"})
                                       : Tensor::Vector<int32_t>({0, 2});
    const Output handle = d_.builder.Literal(Tensor::Scalar<ObjectPtr>(
        LookupTable::Create({keys.dtype(), like_.dtype, like_.shape,
                             kind_ == Kind::kMutableTable})
            .value()));
    Shape shape = like_.shape;
    shape.insert(shape.begin(), keys.size());
    return After(handle, d_.Add(ops::kTableFill, {handle, d_.Constant(keys),
                                                  d_.Weights(shape)}));
  }

  Output Key() {
    const Output key = d_.Index(d_.Int(4));
    return has_text_keys_ ? d_.Add(ops::kCast({DType::kString}), {key}) : key;
  }

  Output Operand() { return Vary(d_, d_.Like(like_)).output; }

  Output Read(Output handle) {
    const Output value =
        kind_ == Kind::kVariable
            ? d_.Add(ops::kReadVariable({like_.dtype}), {handle})
            : d_.Add(ops::kTableFind, {handle, Key(), Operand()});
    return After(handle, d_.Keep(like_.At(value)).output);
  }

  Output Write(Output handle) {
    const int roll = d_.dice.Below(3);
    if (kind_ == Kind::kMutableTable) {
      return After(handle,
                   roll == 0
                       ? d_.Add(ops::kTableRemove, {handle, Key()})
                       : d_.Add(ops::kTableInsert, {handle, Key(), Operand()}));
    }
    const auto update =
        roll == 1 ? ops::VariableUpdate::kAdd : ops::VariableUpdate::kSub;
    return After(handle, d_.Add(roll == 0 ? Operation(ops::kAssignVariable)
                                          : ops::kUpdateVariable({update}),
                                {handle, Operand()}));
  }

  Outputs Inside(Output handle, int depth) {
    const size_t outer = d_.scope.size();
    handle = Steps(handle, depth - 1);
    d_.scope.resize(outer);
    return {handle};
  }

  Output Loop(Output handle, int depth) {
    const Output trips = d_.Index(d_.Int(4));
    const auto test = [&](const Outputs& now) {
      return d_.builder.Add(ops::kLess, {now[1], trips});
    };
    const auto body = [&](const Outputs& now) {
      return Outputs{Inside(now[0], depth)[0],
                     d_.builder.Add(ops::kAdd, {now[1], d_.Int(1)})};
    };
    return d_.builder.While({handle, d_.Int(0)}, test, body).value()[0];
  }

  Output Steps(Output handle, int depth) {
    for (int steps = d_.dice.Between(1, 3); steps > 0; --steps) {
      const int roll = d_.dice.Below(depth > 0 ? 8 : 6);
      const auto branch = [&] { return Inside(handle, depth); };
      if (roll == 7) {
        handle = Loop(handle, depth);
      } else if (roll == 6) {
        handle =
            d_.builder.Cond(d_.Boolean().output, branch, branch).value()[0];
      } else {
        handle = roll < 3 || kind_ == Kind::kFixedTable ? Read(handle)
                                                        : Write(handle);
      }
    }
    return handle;
  }

  Draft& d_;
  const Kind kind_;
  const Term like_;
  const bool has_text_keys_;
};

}  // namespace

void AddState(Draft& draft) {
  const Term x = draft.Float();
  Kind kind = Kind::kVariable;
  if (x.is_concrete() && draft.dice.Percent(45)) {
    // The iterations of a loop around it would share the table.
    kind = draft.depth == 0 && draft.dice.Percent(60) ? Kind::kMutableTable
                                                      : Kind::kFixedTable;
  }
  draft.writes_table |= kind == Kind::kMutableTable;
  Exercise(draft, kind, x).Run();
}

}  // namespace sluice::stress

#include "graph/ops/control/assertion.h"

#include "graph/attrs_box.h"

namespace sluice::ops {
namespace {

absl::Status AssertRule(ShapeContext& c) {
  return ExpectDType(c.input(0), DType::kBool, "the condition");
}

absl::Status FailRule(ShapeContext&) { return absl::OkStatus(); }

}  // namespace

const OpWith<AssertAttrs> kAssert =
    With<AssertAttrs>({.name = "Assert",
                       .max_inputs = kVariadic,
                       .num_outputs = 0,
                       .rule = AssertRule,
                       .traits = Op::kStateful});
const OpWith<FailAttrs> kFail = With<FailAttrs>({.name = "Fail",
                                                 .min_inputs = 0,
                                                 .max_inputs = kVariadic,
                                                 .num_outputs = kVariadic,
                                                 .rule = FailRule,
                                                 .traits = Op::kStateful});

}  // namespace sluice::ops

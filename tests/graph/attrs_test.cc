#include <gtest/gtest.h>

#include <cmath>
#include <typeinfo>

#include "graph/ops/array/array.h"
#include "graph/ops/conv/conv.h"
#include "graph/ops/math/elementwise.h"

namespace sluice {
namespace {

template <typename Op>
constexpr bool kTakesAxis = requires(Op op) {
  op({.axis = 1});
};
template <typename Op>
constexpr bool kTakesAxes = requires(Op op) {
  op({.axes = 1});
};
template <typename Op>
constexpr bool kTakesTextAxis = requires(Op op) {
  op({.axis = "last"});
};

static_assert(kTakesAxis<decltype(ops::kGather)>);
static_assert(!kTakesAxes<decltype(ops::kGather)>, "a misspelt attribute");
static_assert(!kTakesTextAxis<decltype(ops::kGather)>, "a mistyped one");
static_assert(!kTakesAxis<decltype(ops::kCast)>, "another op's");
static_assert(!kTakesAxis<decltype(ops::kAdd)>, "an op without any");

TEST(AttrsTest, AnOpAloneHasItsDefaults) {
  const Op& op = ops::kOneHot;
  EXPECT_EQ(Operation(op).attrs.As<ops::OneHotAttrs>().axis, -1);
  EXPECT_EQ(Operation(op).attrs, ops::kOneHot({}).attrs);
  EXPECT_THROW(Operation(op).attrs.As<ops::GatherAttrs>(), std::bad_cast);
}

TEST(AttrsTest, FloatsCompareBitForBit) {
  const auto leaky = [](double alpha) {
    return ops::kLeakyRelu({alpha}).attrs;
  };
  EXPECT_EQ(leaky(NAN), leaky(NAN));
  EXPECT_EQ(leaky(NAN).Hash(), leaky(NAN).Hash());
  EXPECT_NE(leaky(0.0), leaky(-0.0));
}

TEST(AttrsTest, NestedListsAndOptionalsCount) {
  const auto conv = [](const ops::ConvAttrs& attrs) {
    return ops::kConv(attrs).attrs;
  };
  EXPECT_EQ(conv({.window = {.strides = {2}}}),
            conv({.window = {.strides = {2}}}));
  EXPECT_NE(conv({.window = {.strides = {2}}}),
            conv({.window = {.dilations = {2}}}));
  EXPECT_NE(conv({.groups = 0}), conv({}));
  EXPECT_NE(conv({.epilogue = {.activation = {.beta = 1}}}), conv({}));
}

TEST(AttrsTest, EditingLeavesCopiesAlone) {
  const Attrs original = ops::kGather({.axis = 1}).attrs;
  Attrs edited = original;
  edited.Edit<ops::GatherAttrs>().axis = 2;
  EXPECT_EQ(original.As<ops::GatherAttrs>().axis, 1);
  EXPECT_EQ(edited, ops::kGather({.axis = 2}).attrs);
}

}  // namespace
}  // namespace sluice

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <utility>

#include "graph/ops/conv/conv.h"
#include "graph/ops/conv/pool.h"
#include "graph/ops/quantized/integer_products.h"
#include "kernels/conv/conv.h"
#include "tests/kernels/harness.h"

namespace sluice::kernel_test {
namespace {

using ops::FilterLayout;
using ops::Padding;

constexpr DType kFloat = DType::kFloat32;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// A window over an image, worked out with none of the code under test.
struct Slider {
  // Sets `output` and, for the same paddings, `pads`.
  void Fit() {
    const size_t rank = input.size();
    pads.resize(2 * rank);
    output.clear();
    for (size_t i = 0; i < rank; ++i) {
      const int64_t span = (taps[i] - 1) * dilations[i] + 1;
      input[i] = std::max(input[i], padding == Padding::kExplicit ? span : 1);
      if (padding != Padding::kExplicit) {
        const int64_t last = (input[i] - 1) / strides[i] * strides[i];
        const int64_t total = std::max<int64_t>(last + span - input[i], 0);
        pads[i] =
            padding == Padding::kSameUpper ? total / 2 : total - total / 2;
        pads[rank + i] = total - pads[i];
      }
      output.push_back(
          (input[i] + pads[i] + pads[rank + i] - span) / strides[i] + 1);
    }
  }

  ops::WindowAttrs ToAttrs() const {
    return {.strides = strides,
            .dilations = dilations,
            .padding = padding,
            .pads = padding == Padding::kExplicit ? pads : Shape()};
  }

  Shape Image(const Shape& spatial, int64_t channels) const {
    Shape shape = spatial;
    shape.insert(shape.begin(), batch);
    shape.push_back(channels);
    return shape;
  }

  // Calls visit(output pixel, tap, input pixel or -1 for padding).
  void ForEachTap(
      absl::FunctionRef<void(int64_t, int64_t, int64_t)> visit) const {
    int64_t pixel = 0;
    ForEachIndex(Image(output, 1), [&](const Shape& at) {
      int64_t tap = 0;
      ForEachIndex(taps, [&](const Shape& offset) {
        int64_t from = at[0];
        for (size_t i = 0; i < input.size() && from >= 0; ++i) {
          const int64_t x =
              at[i + 1] * strides[i] + offset[i] * dilations[i] - pads[i];
          from = x < 0 || x >= input[i] ? -1 : from * input[i] + x;
        }
        visit(pixel, tap++, from);
      });
      ++pixel;
    });
  }

  int64_t batch = 1;
  Shape input, taps, strides, dilations, pads;
  Padding padding = Padding::kExplicit;
  Shape output;
};

Slider RandomSlider(Dice& dice) {
  Slider slider = {.batch = dice.Roll(1, 2),
                   .padding = static_cast<Padding>(dice.Roll(0, 2))};
  const int64_t rank = dice.Pick({1, 2, 2, 3});
  for (int i = 0; i < rank; ++i) {
    slider.input.push_back(dice.Roll(1, i == rank - 1 ? 30 / rank : 4));
    slider.taps.push_back(i == rank - 1 ? dice.Pick({1, 2, 3, 3, 5})
                                        : dice.Roll(1, 5 - rank));
    slider.strides.push_back(dice.Pick({1, 1, 2, 3}));
    slider.dilations.push_back(dice.Pick({1, 1, 1, 2}));
    slider.pads.insert(slider.pads.end(),
                       {dice.Pick({0, 0, 1, 3}), dice.Pick({0, 0, 1})});
  }
  slider.Fit();
  return slider;
}

Slider Square(int64_t height, int64_t width, int64_t taps, int64_t stride) {
  Slider slider = {
      1,  {height, width},    {taps, taps}, {stride, stride}, {1, 1},
      {}, Padding::kSameUpper};
  slider.Fit();
  return slider;
}

struct Conv {
  Shape FilterShape() const {
    Shape shape = slider.taps;
    if (layout == FilterLayout::kOutInSpatial) {
      shape.insert(shape.begin(), {groups * outputs, inputs});
    } else if (layout == FilterLayout::kDepthwise) {
      shape.insert(shape.end(), {groups, outputs});
    } else {
      shape.insert(shape.end(), {inputs, groups * outputs});
    }
    return shape;
  }
  Shape InputShape() const {
    return slider.Image(slider.input, groups * inputs);
  }
  Shape OutputShape() const {
    return slider.Image(slider.output, groups * outputs);
  }

  // Adds the convolution of `image` to `result`, or else its gradient from
  // `result` to `image`.
  void Accumulate(double* image, const double* filter, double* result,
                  bool gradient) const {
    const int64_t taps = NumElements(slider.taps);
    const int64_t all = groups * outputs;
    slider.ForEachTap([&](int64_t pixel, int64_t tap, int64_t from) {
      for (int64_t o = 0; o < all && from >= 0; ++o) {
        for (int64_t i = 0; i < inputs; ++i) {
          const double weight = layout == FilterLayout::kOutInSpatial
                                    ? filter[(o * inputs + i) * taps + tap]
                                    : filter[(tap * inputs + i) * all + o];
          double& x = image[(from * groups + o / outputs) * inputs + i];
          double& y = result[pixel * all + o];
          (gradient ? x : y) += weight * (gradient ? y : x);
        }
      }
    });
  }

  Case Forward(const Tensor& image, const Tensor& filter) const {
    Case test = {
        ops::kConv({.window = slider.ToAttrs(), .filter_layout = layout}),
        {image, filter},
        OutputShape()};
    test.want.resize(NumElements(test.shape));
    Accumulate(Doubles(image).data(), Doubles(filter).data(), test.want.data(),
               /*gradient=*/false);
    return test;
  }
  Case Forward(Dice& dice, DType dtype = kFloat) const {
    const Tensor image = dice.Fill(dtype, InputShape());
    Case test = Forward(image, dice.Fill(dtype, FilterShape()));
    if (dtype == kFloat) AddEpilogue(dice, test);
    return test;
  }

  Slider slider;
  int64_t groups = 1;
  int64_t inputs = 1;  // of one group
  int64_t outputs = 1;
  FilterLayout layout = FilterLayout::kSpatialInOut;
};

Conv RandomConv(Dice& dice) {
  Conv conv = {RandomSlider(dice), dice.Pick({1, 1, 2, 3}),
               dice.Pick({1, 2, 5}), dice.Pick({1, 3, 17})};
  conv.layout =
      static_cast<FilterLayout>(dice.Roll(0, conv.inputs == 1 ? 2 : 1));
  return conv;
}

DType MostlyFloat(int seed) {
  return seed % 8 == 0   ? DType::kFloat64
         : seed % 8 == 4 ? DType::kInt32
                         : kFloat;
}

TEST(ConvTest, AnyGeometryMatchesANaiveLoop) {
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Check(RandomConv(dice).Forward(dice, MostlyFloat(seed)));
  }
}

TEST(ConvTest, DepthwiseMatchesANaiveLoop) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Slider slider =
        dice.Flip() ? RandomSlider(dice)
                    : Square(dice.Roll(1, 4), dice.Pick({1, 7, 16, 33, 260}),
                             dice.Pick({3, 5, 7}), dice.Roll(1, 2));
    const Conv conv = {slider, dice.Pick({2, 8, 16, 21}), 1,
                       dice.Pick({1, 1, 2}),
                       static_cast<FilterLayout>(dice.Roll(0, 2))};
    Check(conv.Forward(dice));
  }
}

TEST(ConvTest, WindowsThatMostlyReadPaddingMatchANaiveLoop) {
  for (int seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Slider slider = Square(dice.Pick({1, 5, 14}), dice.Pick({4, 19}), 3, 1);
    slider.batch = dice.Roll(1, 2);
    slider.strides = {dice.Roll(1, 2), dice.Pick({1, 1, 3})};
    slider.dilations = {dice.Pick({4, 20}), dice.Pick({1, 6, 25})};
    slider.Fit();
    const Conv conv = {slider, 1, dice.Pick({64, 67}), dice.Pick({2, 9, 35}),
                       static_cast<FilterLayout>(dice.Roll(0, 1))};
    Check(conv.Forward(dice));
  }
  Dice dice(1);
  Slider slider = Square(3, 3, 3, 1);
  slider.dilations = {2, 2};
  slider.Fit();
  Check(Conv{slider, 1, 800, 70}.Forward(dice));
}

TEST(ConvTest, GroupsOfALargeImageMatchANaiveLoop) {
  Dice dice(1);
  Check(Conv{Square(15, 17, 3, 1), 5, 4, 6}.Forward(dice));
}

TEST(ConvTest, NarrowGroupsMatchANaiveLoopAndKeepAnInfinityToThemselves) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Slider slider =
        Square(dice.Roll(1, 5), dice.Pick({1, 7, 17}), 3, dice.Roll(1, 3));
    slider.dilations = {dice.Roll(1, 2), dice.Pick({1, 1, 2})};
    slider.Fit();
    const int64_t width = dice.Pick({4, 8});
    const Conv conv = {slider, dice.Roll(2, 5), width, width,
                       static_cast<FilterLayout>(dice.Roll(0, 1))};
    Check(conv.Forward(dice));
    Tensor image = dice.Fill(kFloat, conv.InputShape());
    image.mutable_data<float>()[image.size() / 2] = kInfinity;
    Check(conv.Forward(image, dice.Fill(kFloat, conv.FilterShape())));
  }
}

TEST(ConvTest, AnImageThatIsPaddedInBandsMatchesANaiveLoop) {
  Dice dice(1);
  Check(Conv{Square(150, 171, 3, 2), 1, 9, 5}.Forward(dice));
}

TEST(ConvTest, DeepFiltersMatchANaiveLoop) {
  Dice dice(1);
  Check(Conv{Square(3, 4, 3, 2), 1, 100, 20}.Forward(dice));
  Check(Conv{Square(2, 3, 3, 1), 1, 270, 5}.Forward(dice));
}

TEST(ConvTest, NoChannelsLeavesTheEpilogue) {
  Dice dice(3);
  Check(Conv{Square(3, 3, 3, 1), 1, 0, 4}.Forward(dice));
}

// Convs in a row, as one case of ConvChain.
class Chain {
 public:
  Chain(Dice& dice, Tensor image) : dice_(dice), image_(std::move(image)) {
    test_.inputs = {image_};
  }

  void Add(ops::LinkRole role, Slider slider, int64_t outputs, bool last) {
    const Shape& image = image_.shape();
    slider.batch = image[0];
    slider.input = {image[1], image[2]};
    // Fit() would enlarge an image that an explicitly padded window outgrows.
    if (image[1] <= (slider.taps[0] - 1) * slider.dilations[0] ||
        image[2] < slider.taps[1]) {
      slider.padding = Padding::kSameUpper;
    }
    slider.Fit();
    Conv conv = {slider, 1, image[3], outputs,
                 static_cast<FilterLayout>(dice_.Roll(0, 1))};
    if (role == ops::LinkRole::kDepthwise) std::swap(conv.groups, conv.inputs);
    const Case plain =
        conv.Forward(image_, dice_.Fill(kFloat, conv.FilterShape()));
    Case link = plain;
    do {
      AddEpilogue(dice_, link = plain);
    } while (!last &&
             link.operation.attrs.As<ops::ConvAttrs>().epilogue.residual);
    const auto& attrs = link.operation.attrs.As<ops::ConvAttrs>();
    auto& chain = test_.operation.attrs.Edit<ops::ConvChainAttrs>();
    if (role == ops::LinkRole::kExpand) chain.expand = attrs;
    if (role == ops::LinkRole::kDepthwise) chain.depthwise = attrs;
    if (role == ops::LinkRole::kProject) chain.project = attrs;
    test_.inputs.insert(test_.inputs.end(), link.inputs.begin() + 1,
                        link.inputs.end());
    test_.shape = link.shape;
    test_.want = link.want;
    image_ = Make<float>(
        link.shape, std::vector<float>(link.want.begin(), link.want.end()));
  }

  const Case& test() const { return test_; }

 private:
  Dice& dice_;
  Tensor image_;
  Case test_ = {ops::kConvChain};
};

TEST(ConvTest, AChainMatchesItsLinksInTurn) {
  for (int seed = 0; seed < 90; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const auto window = [&] {
      Slider slider = Square(1, 1, dice.Pick({1, 2, 3, 3, 5}), dice.Roll(1, 2));
      slider.strides[0] = dice.Pick({1, 1, 2, 4});
      slider.dilations[0] = dice.Pick({1, 1, 2});
      if (dice.Flip()) {
        // Some windows then lie wholly in the padding.
        slider.padding = Padding::kExplicit;
        slider.pads = {dice.Roll(4, 9), 2, 4, dice.Roll(2, 3)};
      }
      return slider;
    };
    const bool expands = seed % 3 != 0;
    const bool projects = seed % 3 != 1;
    Chain chain(dice, dice.Fill(kFloat, {dice.Roll(1, 2), dice.Roll(1, 12),
                                         dice.Pick({1, 7, 19}),
                                         dice.Pick({2, 3, 17})}));
    if (expands) {
      chain.Add(ops::LinkRole::kExpand, window(), dice.Pick({2, 16, 21}),
                /*last=*/false);
    }
    chain.Add(ops::LinkRole::kDepthwise, window(), 1, /*last=*/!projects);
    if (projects) {
      chain.Add(ops::LinkRole::kProject, Square(1, 1, 1, 1),
                dice.Pick({1, 5, 24}), /*last=*/true);
    }
    Check(chain.test());
  }
}

// Convolutions large enough for each form of Winograd's method.
std::vector<Conv> WinogradConvs() {
  const auto unit = [](int64_t batch, const Shape& input, const Shape& taps,
                       const Shape& pads) {
    const Shape ones(input.size(), 1);
    Slider slider = {batch, input, taps, ones, ones, pads};
    slider.Fit();
    return slider;
  };
  const auto downward = [](int64_t stride, int64_t dilation) {
    Slider slider = Square(9, 11, 3, 1);
    slider.strides[0] = stride;
    slider.dilations[0] = dilation;
    slider.Fit();
    return slider;
  };
  return {{Square(11, 15, 3, 1), 1, 19, 30, FilterLayout::kOutInSpatial},
          {Square(32, 30, 3, 1), 1, 17, 18},
          {unit(2, {14, 13}, {3, 3}, {0, 2, 0, 0}), 1, 20, 33},
          {Square(7, 10, 5, 1), 1, 30, 35},
          {downward(2, 1), 1, 48, 65},
          {downward(1, 2), 1, 51, 64, FilterLayout::kOutInSpatial},
          {unit(1, {9, 12}, {2, 5}, {0, 1, 2, 2}), 1, 64, 70},
          {unit(2, {50}, {3}, {1, 1}), 1, 70, 67},
          {unit(1, {39, 1}, {5, 1}, {4, 0, 0, 0}), 1, 81, 80}};
}

TEST(ConvTest, WinogradsMethodMatchesANaiveLoop) {
  Dice dice(2);
  for (const Conv& conv : WinogradConvs()) {
    SCOPED_TRACE(ShapeString(conv.FilterShape()));
    const Case test = conv.Forward(dice);
    ASSERT_OK_AND_ASSIGN(
        ops::WindowGeometry geometry,
        ops::ConvGeometry(test.operation.attrs.As<ops::ConvAttrs>(),
                          TensorInfo::Constant(test.inputs[0]),
                          TensorInfo::Constant(test.inputs[1])));
    auto& [z, y, x] = geometry.window;
    if (x.input == 1) std::swap(x, y);
    EXPECT_TRUE(ChooseWinograd(geometry).has_value());
    Check(test);
  }
}

// Each form would stay in memory, for a model that sees images of many sizes.
TEST(ConvTest, AFilterHasOneFormForWinogradsMethod) {
  std::set<int64_t> planes;
  for (int64_t side = 1; side <= 64; ++side) {
    ASSERT_OK_AND_ASSIGN(
        const ops::WindowGeometry geometry,
        ops::ConvGeometry({},
                          TensorInfo::Of(kFloat, {1, side + 2, side + 2, 512}),
                          TensorInfo::Of(kFloat, {3, 3, 512, 512})));
    if (const auto tiles = ChooseWinograd(geometry))
      planes.insert(tiles->planes());
  }
  EXPECT_EQ(planes.size(), 1);
}

TEST(ConvTest, AnInfinityReachesOnlyItsOwnWindows) {
  Dice dice(4);
  for (const Conv& conv : WinogradConvs()) {
    SCOPED_TRACE(ShapeString(conv.FilterShape()));
    Tensor image = dice.Fill(kFloat, conv.InputShape());
    image.mutable_data<float>()[image.size() / 2] = kInfinity;
    Check(conv.Forward(image, dice.Fill(kFloat, conv.FilterShape())));
  }
}

TEST(ConvTest, RefusesImpossibleAttrsAndShapes) {
  const Tensor image = RandomFloats({1, 4, 4, 3}, 1);
  const auto fails = [&](const Shape& filter, const ops::ConvAttrs& attrs,
                         const char* words) {
    return FailsWith(Apply(ops::kConv(attrs), {image, RandomFloats(filter, 2)}),
                     words);
  };
  EXPECT_TRUE(fails({1, 1, 2, 4}, {}, "takes 2 channels, but the image has 3"));
  EXPECT_TRUE(fails({1, 1, 1, 4}, {}, "4 filters into 3 groups"));
  EXPECT_TRUE(fails({1, 1, 3, 4}, {.groups = 0}, "0 groups"));
  EXPECT_TRUE(fails({9, 1, 3, 4}, {}, "does not fit"));
  EXPECT_TRUE(fails({0, 1, 3, 4}, {}, "0 wide"));
  EXPECT_TRUE(fails({1, 3, 4}, {}, "rank 4"));
  EXPECT_TRUE(fails({1, 1, 3, 4}, {.window = {.strides = {1, 0}}}, "strides"));
  EXPECT_TRUE(
      fails({1, 1, 3, 4}, {.window = {.dilations = {1, INT64_MAX}}}, "dilat"));
  EXPECT_TRUE(fails({1, 1, 3, 4}, {.window = {.pads = {1, 1}}}, "4 values"));
}

// The differences from `zero`, which repeats after `run` elements each.
Tensor Less(const Tensor& x, const Tensor& zero, int64_t run) {
  std::vector<double> values = Doubles(x);
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] -= DoubleAt(zero, i / run % zero.size());
  }
  return Make<double>(x.shape(), values);
}

TEST(IntegerConvTest, PadsWithTheZeroPoint) {
  for (int seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Conv conv = RandomConv(dice);
    if (seed % 3 == 0) conv = {conv.slider, 2 + 2 * seed, 1, 1, conv.layout};
    const DType a = seed % 2 == 0 ? DType::kInt8 : DType::kUint8;
    const DType b = seed % 4 < 2 ? DType::kInt8 : DType::kUint8;
    const int64_t channels = conv.groups * conv.outputs;
    const std::vector<Tensor> in = {
        dice.Fill(a, conv.InputShape()), dice.Fill(b, conv.FilterShape()),
        dice.Fill(a, {}), dice.Fill(b, {dice.Flip() ? 1 : channels})};
    const int64_t run = conv.layout == FilterLayout::kOutInSpatial
                            ? in[1].size() / channels
                            : 1;
    Case test = conv.Forward(Less(in[0], in[2], 1), Less(in[1], in[3], run));
    test.operation.op = &ops::kIntegerConv;
    test.inputs = in;
    Check(test);
  }
}

TEST(ConvTransposeTest, IsTheGradientOfConv) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Conv conv = RandomConv(dice);
    if (seed == 1) conv.slider = Square(2, 800, 3, 2);
    if (seed % 10 == 2) conv = {conv.slider, 3 + 2 * seed, 1, 1, conv.layout};
    const Tensor image = dice.Fill(MostlyFloat(seed), conv.OutputShape());
    const Tensor filter = dice.Fill(image.dtype(), conv.FilterShape());
    Case test = {ops::kConvTranspose({.window = conv.slider.ToAttrs(),
                                      .filter_layout = conv.layout,
                                      .exact = true}),
                 {image, filter, Tensor::Vector<int64_t>(conv.InputShape())},
                 conv.InputShape()};
    test.want.resize(NumElements(test.shape));
    conv.Accumulate(test.want.data(), Doubles(filter).data(),
                    Doubles(image).data(), /*gradient=*/true);
    Check(test);
  }
}

TEST(ConvTransposeTest, FindsItsSizeFromPadsAndOutputPadding) {
  const Tensor image = Make<float>({1, 2, 1}, {1, 10});
  const Tensor filter = Make<float>({3, 1, 1}, {1, 2, 3});
  EXPECT_TRUE(Near(
      Apply(ops::kConvTranspose({.window = {.strides = {2}, .pads = {1, 0}},
                                 .output_padding = {1}}),
            {image, filter}),
      Make<float>({1, 5, 1}, {2, 13, 20, 30, 0})));
  EXPECT_TRUE(FailsWith(Apply(ops::kConvTranspose({.exact = true}),
                              {image, filter, Make<int64_t>({1}, {9})}),
                        "needs an image 7 wide"));
}

TEST(PoolTest, AnyGeometryMatchesANaiveLoop) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Slider slider = RandomSlider(dice);
    const int64_t channels = dice.Pick({1, 8, 19});
    const bool max = seed % 3 == 0;
    const bool count_padding = seed % 3 == 1;
    Tensor image = dice.Fill(seed % 5 == 0 ? DType::kFloat64 : kFloat,
                             slider.Image(slider.input, channels));
    if (seed % 5 == 1) image.mutable_data<float>()[0] = std::nanf("");
    Case test = {(max ? ops::kMaxPool : ops::kAveragePool)(
                     {.size = slider.taps,
                      .window = slider.ToAttrs(),
                      .count_include_pad = count_padding}),
                 {image},
                 slider.Image(slider.output, channels)};
    const double lowest = image.dtype() == kFloat
                              ? std::numeric_limits<float>::lowest()
                              : std::numeric_limits<double>::lowest();
    test.want.resize(NumElements(test.shape), max ? lowest : 0);
    std::vector<double> counts(test.want.size() / channels);
    slider.ForEachTap([&](int64_t pixel, int64_t, int64_t from) {
      counts[pixel] += from >= 0 || count_padding ? 1 : 0;
      for (int64_t c = 0; c < channels && from >= 0; ++c) {
        const double x = DoubleAt(image, from * channels + c);
        double& y = test.want[pixel * channels + c];
        y = max && !std::isnan(x + y) ? std::max(x, y) : x + y;
      }
    });
    for (size_t i = 0; i < test.want.size() && !max; ++i) {
      test.want[i] /= std::max(counts[i / channels], 1.0);
    }
    Check(test);
  }
}

TEST(PoolTest, CeilModeKeepsAnOverhangingWindowAndDoesNotCountTheOverhang) {
  const Tensor image = Make<float>({1, 4, 1}, {3, 6, 9, 12});
  ops::PoolAttrs attrs = {
      .size = {3},
      .window = {.strides = {3}, .pads = {1, 0}, .ceil_mode = true},
      .count_include_pad = true};
  EXPECT_TRUE(Near(Apply(ops::kAveragePool(attrs), {image}),
                   Make<float>({1, 2, 1}, {3, 10.5})));
  // A third window would start in the padding.
  attrs.window.pads = {2, 2};
  EXPECT_TRUE(Near(Apply(ops::kMaxPool(attrs), {image}),
                   Make<float>({1, 2, 1}, {3, 12})));
}

TEST(PoolTest, NumbersTheFirstMaximumInEachOrder) {
  const Tensor images = Make<int8_t>(
      {2, 2, 2, 2}, {0, 0, 7, 0, 7, 5, 0, 0, 0, 0, 0, 0, 1, 0, 0, 2});
  const auto indices = [&](ops::IndexOrder order) {
    return Apply(
        ops::kMaxPoolWithIndices({.size = {2, 2}, .index_order = order}),
        {images}, 1);
  };
  const auto want = [](const Shape& values) {
    return Make<int64_t>({2, 1, 1, 2}, values);
  };
  using Order = ops::IndexOrder;
  EXPECT_TRUE(Near(indices(Order::kChannelsLast), want({2, 5, 12, 15})));
  EXPECT_TRUE(Near(indices(Order::kChannelsLastPerImage), want({2, 5, 4, 7})));
  EXPECT_TRUE(Near(indices(Order::kChannelsFirst), want({1, 6, 10, 15})));
  EXPECT_TRUE(
      Near(indices(Order::kChannelsFirstReversed), want({2, 5, 9, 15})));
}

}  // namespace
}  // namespace sluice::kernel_test

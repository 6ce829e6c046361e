// IntegerMatMul and IntegerConv. The tiles multiply unsigned by signed bytes,
// so other operands have their sign bits flipped and their zero points moved.

#include "graph/ops/quantized/integer_products.h"

#include <algorithm>
#include <utility>

#include "kernels/conv/patches.h"
#include "kernels/linalg/joined_rows.h"
#include "kernels/linalg/matrices.h"
#include "kernels/quantized/panel_input.h"
#include "kernels/simd/narrow_gemm.h"

namespace sluice {
namespace {

constexpr uint8_t kSignBit = 0x80;
// Positions among the inputs.
constexpr int kAZero = 2;
constexpr int kBZero = 3;
constexpr int kOffsets = 4;

// Bytes multiply 1.5 to 4 times as fast as floats, depending on the processor.
double IntegerProductNs(int64_t rows, const simd::WeightLayout& b) {
  return ProductNs(rows, b.taps * b.depth, b.columns) / 2;
}

// Writes `count` values of an optional input plus `shift`, from number `first`
// on. A shorter list of them repeats.
void ReadIntegers(const KernelContext& context, int input, int32_t shift,
                  int64_t first, int64_t count, int32_t* to) {
  if (input >= context.num_inputs() || context.input(input).size() == 1) {
    const bool given = input < context.num_inputs();
    std::fill_n(to, count,
                shift + (given ? IntAt(context.input(input), 0) : 0));
    return;
  }
  const Tensor& values = context.input(input);
  const auto read = [&]<typename T>(const T* from) {
    for (int64_t at = first % values.size(); count > 0; at = 0) {
      const int64_t run = std::min(count, values.size() - at);
      to = std::transform(from + at, from + at + run, to,
                          [shift](T value) { return value + shift; });
      count -= run;
    }
  };
  if (values.dtype() == DType::kInt8) return read(values.data<int8_t>());
  if (values.dtype() == DType::kUint8) return read(values.data<uint8_t>());
  read(values.data<int32_t>());
}

int32_t ShiftOfA(const KernelContext& context) {
  return context.input(0).dtype() == DType::kInt8 ? kSignBit : 0;
}

// `a` as unsigned bytes, with room for tiles to read past the last if they do.
absl::StatusOr<const uint8_t*> Readable(const KernelContext& context,
                                        const Tensor& a, bool overreads,
                                        Tensor& scratch) {
  const auto flip = static_cast<uint8_t>(ShiftOfA(context));
  if (flip == 0 && !overreads) return a.data<uint8_t>();
  const int64_t size = a.size();
  ASSIGN_OR_RETURN(
      scratch,
      context.Temporary(DType::kUint8, {size + simd::kMostPanelColumns}));
  uint8_t* to = scratch.mutable_data<uint8_t>();
  context.ParallelFor(size, 0.03, [&](int64_t begin, int64_t end) {
    std::transform(a.data<uint8_t>() + begin, a.data<uint8_t>() + end,
                   to + begin, [flip](uint8_t x) { return x ^ flip; });
  });
  std::fill_n(to + size, simd::kMostPanelColumns, 0);
  return to;
}

// Where a product's results go, and what becomes of them.
class Results {
 public:
  explicit Results(const ops::PlacedEpilogue& epilogue) : epilogue_(epilogue) {
    if (!epilogue.quantized) return;
    rounding_ = {
        .zero = epilogue.quantized->zero,
        .lowest = epilogue.quantized->dtype == DType::kInt8 ? -128 : 0};
  }

  // For those from `element` on, which is in `channel`.
  void Aim(const KernelContext& context, int64_t element, int64_t channel,
           simd::NarrowProduct& product) const {
    Tensor& output = context.output();
    product.c =
        output.mutable_data<char>() + element * DTypeSize(output.dtype());
    product.epilogue = BindEpilogue(epilogue_, context).At(element, channel);
    product.rounding = epilogue_.quantized ? &rounding_ : nullptr;
  }

  uint32_t in_place() const { return ResidualMask(epilogue_); }

 private:
  ops::PlacedEpilogue epilogue_;
  simd::Quantization rounding_;
};

// The matrices of input 1, and one run's products with them.
class ByteMatrices {
 public:
  ByteMatrices(const PrepareContext& context, const WeightSet& set,
               int64_t run_taps = 1)
      : tiles_(&simd::ChosenTiles()),
        shift_(context.input(1).dtype == DType::kUint8 ? -kSignBit : 0),
        panels_(context, 1,
                {.source = set.layout,
                 .offset = static_cast<uint8_t>(shift_),
                 .exact = true,
                 .run_taps = run_taps,
                 .width = tiles_->panel_columns},
                set.count, set.stride) {}

  class Run {
   public:
    Run(const ByteMatrices& b, const KernelContext& context)
        : b_(b), layout_(b.panels_.layout()), context_(context) {}

    // `rows` says how the rows of all the products lie in `a`.
    absl::Status Start(const Tensor& a, const simd::RowLayout& rows,
                       int64_t count) {
      count_ = count;
      ASSIGN_OR_RETURN(packed_, b_.panels_.Get(context_, scratch_[0]));
      ASSIGN_OR_RETURN(a_, Readable(context_, a, rows.depth % simd::kOctet != 0,
                                    scratch_[1]));
      ASSIGN_OR_RETURN(places_,
                       context_.Temporary(DType::kInt64, {layout_.octets()}));
      int64_t* place = places_.mutable_data<int64_t>();
      for (int64_t tap = 0; tap < rows.taps; ++tap) {
        for (int64_t k = 0; k < rows.depth; k += simd::kOctet) {
          *place++ = rows.tap_offsets[tap] + k;
        }
      }
      ASSIGN_OR_RETURN(
          lists_, context_.Temporary(DType::kInt32, {2 * Width() + count}));
      product_ = {.tiles = b_.tiles_,
                  .format = simd::kBytes,
                  .rows = rows,
                  .octet_offsets = places_.data<int64_t>(),
                  .panel_words = layout_.panel_words(),
                  .depth = layout_.octets() * simd::kOctet};
      return absl::OkStatus();
    }

    // For the caller to aim.
    simd::NarrowProduct& product() { return product_; }

    // Multiplies the rows that start `at` bytes in by one of the matrices.
    // `first_row` numbers their zero points.
    absl::Status Multiply(int64_t at, int64_t first_row, int64_t matrix) {
      RETURN_IF_ERROR(context_.Poll());
      product_.a = a_ + at;
      product_.b = packed_ + matrix * layout_.words();
      product_.zero_points = ZeroPointsOf(first_row, matrix);
      const simd::WeightLayout& source = layout_.source;
      ForEachBlock(context_,
                   {count_, product_.depth, source.columns, layout_.width,
                    IntegerProductNs(count_, source)},
                   [&](const simd::GemmBlock& block) {
                     simd::NarrowGemm(product_, block);
                   });
      return absl::OkStatus();
    }

   private:
    int64_t Width() const { return b_.padded_columns(); }

    simd::ZeroPoints ZeroPointsOf(int64_t first_row, int64_t matrix) {
      const int64_t columns = layout_.source.columns;
      // Null if all are zero.
      const auto for_columns = [&](int input, int32_t shift, int32_t* list) {
        ReadIntegers(context_, input, shift, matrix * columns, columns, list);
        std::fill(list + columns, list + Width(), 0);
        int32_t any = 0;
        for (int64_t j = 0; j < columns; ++j) any |= list[j];
        return any != 0 ? list : nullptr;
      };
      int32_t* lists = lists_.mutable_data<int32_t>();
      simd::ZeroPoints zeros = {
          .column_zeros = for_columns(kBZero, b_.shift_, lists),
          .offsets = for_columns(kOffsets, 0, lists + Width())};
      if (context_.num_inputs() > kAZero && context_.input(kAZero).size() > 1) {
        zeros.row_zeros = lists += 2 * Width();
        ReadIntegers(context_, kAZero, ShiftOfA(context_), first_row, count_,
                     lists);
      } else {
        ReadIntegers(context_, kAZero, ShiftOfA(context_), 0, 1, &zeros.a_zero);
      }
      return zeros;
    }

    const ByteMatrices& b_;
    const simd::PanelLayout& layout_;
    const KernelContext& context_;
    int64_t count_ = 0;
    const uint8_t* a_ = nullptr;
    const uint32_t* packed_ = nullptr;
    Tensor scratch_[2];
    Tensor places_;
    Tensor lists_;
    simd::NarrowProduct product_;
  };

  const simd::WeightLayout& layout() const { return panels_.layout().source; }
  int64_t count() const { return panels_.count(); }
  int64_t padded_columns() const {
    return panels_.layout().panels() * tiles_->panel_columns;
  }

 private:
  const simd::Tiles* tiles_;
  int32_t shift_;
  PanelInput panels_;
};

struct IntegerMatMul {
  absl::Status operator()(const KernelContext& context) const {
    const int64_t depth = b.layout().depth;
    const int64_t columns = b.layout().columns;
    ByteMatrices::Run run(b, context);
    RETURN_IF_ERROR(run.Start(context.input(0),
                              simd::RowLayout::Matrix(depth, depth),
                              first_row.rows));
    run.product().c_stride = columns;
    for (int64_t i = 0; i < first_row.count(); ++i) {
      const int64_t first = first_row.Offset(i);
      results.Aim(context, i * first_row.rows * columns, 0, run.product());
      RETURN_IF_ERROR(run.Multiply(first * depth, first, matrix.Offset(i)));
    }
    return absl::OkStatus();
  }

  // Each run has its own zero points and scales, so only the sums are shared.
  absl::Status Together(Runs runs) const {
    const int64_t depth = b.layout().depth;
    const int64_t columns = b.layout().columns;
    const int64_t width = b.padded_columns();
    ASSIGN_OR_RETURN(JoinedRun joined,
                     JoinedRun::Of(runs, depth, DType::kUint32, width));
    if (runs.front().num_inputs() > kAZero) {
      Tensor& zeros = joined.inputs[kAZero];
      ASSIGN_OR_RETURN(zeros,
                       runs.front().Temporary(DType::kInt32, {joined.rows()}));
      int32_t* next = zeros.mutable_data<int32_t>();
      for (const KernelContext& each : runs) {
        const int64_t rows = each.input(0).size() / depth;
        ReadIntegers(each, kAZero, 0, 0, rows,
                     std::exchange(next, next + rows));
      }
    }
    const KernelContext context = joined.context();
    ByteMatrices::Run run(b, context);
    RETURN_IF_ERROR(run.Start(joined.inputs[0],
                              simd::RowLayout::Matrix(depth, depth),
                              joined.rows()));
    simd::NarrowProduct& product = run.product();
    uint32_t* sums = joined.output.mutable_data<uint32_t>();
    product.c = sums;
    product.c_stride = width;
    RETURN_IF_ERROR(run.Multiply(0, 0, 0));
    product.c_stride = columns;
    for (const KernelContext& each : runs) {
      const int64_t rows = each.input(0).size() / depth;
      results.Aim(each, 0, 0, product);
      simd::FinishSums(product, std::exchange(sums, sums + rows * width), rows,
                       columns);
    }
    return absl::OkStatus();
  }

  // For each product, Offset gives its first row of A and its matrix of B.
  Matrices first_row;
  Matrices matrix;
  ByteMatrices b;
  Results results;
};

absl::StatusOr<Kernel> PrepareIntegerMatMul(const PrepareContext& context) {
  if (context.output().size() == 0) return EmptyKernel();
  const Matrices a = Matrices::Of(context.input(0).shape());
  const Matrices b =
      Matrices::Of(context.input(1).shape(), {}, Matrices::Vector::kColumn);
  const auto numbered = [](Shape dims, int64_t rows) {
    dims.insert(dims.end(), {rows, 1});
    return Matrices::Of(dims);
  };
  Matrices first_row = numbered(a.batch, a.rows);
  Matrices matrix = numbered(b.batch, 1);
  if (b.count() == 1) first_row.MergeBatchIntoRows();
  const Shape batch = CommonBatch(first_row.batch, matrix.batch);
  first_row.BroadcastTo(batch);
  matrix.BroadcastTo(batch);
  const Results results(
      context.attrs<ops::IntegerMatMulAttrs>().placed_epilogue());
  const WeightSet set = {b.AsWeights(), b.count(), b.rows * b.columns};
  Kernel kernel = {
      .run = IntegerMatMul{first_row, matrix, {context, set}, results},
      .cost_ns =
          IntegerProductNs(first_row.count() * first_row.rows, set.layout),
      .splits = true,
      .in_place = results.in_place()};
  const auto is_fixed = [&](int i) {
    return i >= context.num_inputs() || context.value(i);
  };
  if (context.is_weight(1) && b.count() == 1 && is_fixed(kBZero) &&
      is_fixed(kOffsets)) {
    OfferToShare<IntegerMatMul>(kernel, first_row.rows, b.rows * b.columns);
  }
  return kernel;
}

// Input 0, or a copy in `scratch` that is padded with its zero point.
absl::StatusOr<const Tensor*> PaddedImage(const KernelContext& context,
                                          const Patches& patches,
                                          Tensor& scratch) {
  const uint8_t zero = context.num_inputs() > kAZero
                           ? *context.input(kAZero).data<uint8_t>()
                           : 0;
  ASSIGN_OR_RETURN(const void* image, patches.Image(context, zero, scratch));
  return image == context.input(0).data() ? &context.input(0) : &scratch;
}

struct IntegerConv {
  absl::Status operator()(const KernelContext& context) const {
    Tensor padded;
    ASSIGN_OR_RETURN(const Tensor* image,
                     PaddedImage(context, patches, padded));
    const simd::RowLayout rows = patches.rows();
    const int64_t columns = filter.layout().columns;
    ByteMatrices::Run run(filter, context);
    RETURN_IF_ERROR(run.Start(*image, rows, patches.count()));
    run.product().c_stride = filter.count() * columns;
    for (int64_t group = 0; group < filter.count(); ++group) {
      results.Aim(context, group * columns, group * columns, run.product());
      RETURN_IF_ERROR(run.Multiply(group * rows.depth, 0, group));
    }
    return absl::OkStatus();
  }

  Patches patches;
  ByteMatrices filter;
  Results results;
};

// Its filter is small beside any image, and is laid out in each run.
struct IntegerDepthwise {
  absl::Status operator()(const KernelContext& context) const {
    const int64_t width = tiles->panel_columns;
    const int64_t channels = filter.count;
    const int64_t padded_channels = CeilDiv(channels, width) * width;
    const int64_t taps = filter.layout.taps;
    ASSIGN_OR_RETURN(
        Tensor words,
        context.Temporary(DType::kInt32, {taps + 3, padded_channels}));
    int32_t* zeros = words.mutable_data<int32_t>();
    int32_t* offsets = zeros + padded_channels;
    int32_t* panels = offsets + padded_channels;
    std::fill_n(zeros, words.size(), 0);
    ReadIntegers(context, kBZero, 0, 0, channels, zeros);
    ReadIntegers(context, kOffsets, 0, 0, channels, offsets);
    const Tensor& weights = context.input(1);
    if (weights.dtype() == DType::kInt8) {
      LayOut(weights.data<int8_t>(), zeros, panels);
    } else {
      LayOut(weights.data<uint8_t>(), zeros, panels);
    }

    simd::NarrowProduct product = {
        .tiles = tiles,
        .format = simd::kDepthwiseBytes,
        .rows = patches.rows(),
        .b = reinterpret_cast<const uint32_t*>(panels),
        .panel_words = (taps + 1) * width,
        .zero_points = {.offsets = offsets},
        .c_stride = channels};
    ReadIntegers(context, kAZero, ShiftOfA(context), 0, 1,
                 &product.zero_points.a_zero);
    Tensor padded;
    Tensor readable;
    ASSIGN_OR_RETURN(const Tensor* image,
                     PaddedImage(context, patches, padded));
    ASSIGN_OR_RETURN(
        product.a, Readable(context, *image, channels % width != 0, readable));
    results.Aim(context, 0, 0, product);
    context.ParallelFor(patches.count(), PixelNs(),
                        [&](int64_t begin, int64_t end) {
                          simd::NarrowGemm(product, {begin, end, 0, channels});
                        });
    return absl::OkStatus();
  }

  template <typename T>
  void LayOut(const T* weights, const int32_t* zeros, int32_t* panel) const {
    const int64_t width = tiles->panel_columns;
    const int64_t taps = filter.layout.taps;
    for (int64_t left = 0; left < filter.count;
         left += width, panel += (taps + 1) * width) {
      for (int64_t j = 0; j < std::min(width, filter.count - left); ++j) {
        const T* column = weights + (left + j) * filter.stride;
        uint32_t sum = 0;
        for (int64_t tap = 0; tap < taps; ++tap) {
          sum += panel[tap * width + j] =
              column[tap * filter.layout.tap_stride] - zeros[left + j];
        }
        panel[taps * width + j] = static_cast<int32_t>(sum);
      }
    }
  }

  double PixelNs() const {
    return static_cast<double>((filter.layout.taps + 4) * (filter.count + 16)) /
           24;
  }

  const simd::Tiles* tiles;
  Patches patches;
  WeightSet filter;
  Results results;
};

absl::StatusOr<Kernel> PrepareIntegerConv(const PrepareContext& context) {
  const auto& attrs = context.attrs<ops::ConvAttrs>();
  if (context.output().size() == 0) return EmptyKernel();
  ASSIGN_OR_RETURN(
      const ops::WindowGeometry geometry,
      ops::ConvGeometry(attrs, context.input(0), context.input(1)));
  const WeightSet set = FilterMatrices(attrs.filter_layout, geometry);
  const Results results({attrs.epilogue, ops::kIntegerOperands});
  Kernel kernel = {.splits = true, .in_place = results.in_place()};
  ASSIGN_OR_RETURN(Patches patches, Patches::Of(geometry, /*merge_taps=*/true));
  const int64_t pixels = patches.count();
  if (set.count > 1 && set.layout.depth == 1 && set.layout.columns == 1) {
    IntegerDepthwise conv = {&simd::ChosenTiles(), std::move(patches), set,
                             results};
    kernel.cost_ns = conv.PixelNs() * static_cast<double>(pixels);
    kernel.run = std::move(conv);
    return kernel;
  }
  // Taps that lie side by side in the image are padded as one.
  const int64_t run_taps =
      std::max<int64_t>(set.layout.taps / patches.rows().taps, 1);
  kernel.cost_ns = IntegerProductNs(pixels * set.count, set.layout);
  kernel.run =
      IntegerConv{std::move(patches), {context, set, run_taps}, results};
  return kernel;
}

}  // namespace

void AddQuantizedIntegerProductsKernels(KernelRegistry& registry) {
  registry.Add(ops::kIntegerMatMul, PrepareIntegerMatMul);
  registry.Add(ops::kIntegerConv, PrepareIntegerConv);
}

}  // namespace sluice

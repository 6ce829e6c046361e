// Attention, a few query rows at a time, so that their scores never leave the
// cache. The transposes around it are only strides.

#include "graph/ops/linalg/attention.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "kernels/linalg/cache_pass.h"
#include "kernels/linalg/matrices.h"
#include "kernels/linalg/products.h"
#include "kernels/linalg/varying_operand.h"
#include "kernels/simd/reduce.h"
#include "kernels/simd/row_product.h"

namespace sluice {
namespace {

constexpr int64_t kBlockRows = 8 * simd::kGemmTileRows;

struct Attention {
  // One thread's working memory.
  struct Scratch {
    const float* k;
    const float* v;
    float* scores;
    float* queries;
    float* scales;
  };

  absl::Status operator()(const KernelContext& context) const {
    if (IsOneStep()) return AttendStep(context);
    return context.ParallelFor(out.count() * blocks(), BlockNs(),
                               [&](int64_t begin, int64_t end) {
                                 return AttendRange(context, begin, end);
                               });
  }

  int64_t blocks() const { return CeilDiv(q.rows, kBlockRows); }
  int64_t block_rows() const { return CeilDiv(q.rows, blocks()); }
  int64_t keys() const { return k.columns; }

  double BlockNs() const {
    constexpr int64_t kSoftmaxAsDepth = 16;
    const int64_t depth = q.columns + v.columns;
    return IsOneStep()
               ? CachePass::kNsPerFloat * static_cast<double>(depth * keys())
               : ProductNs(block_rows(), depth + kSoftmaxAsDepth, keys());
  }

  absl::Status AttendRange(const KernelContext& context, int64_t begin,
                           int64_t end) const {
    const VaryingOperand k_operand(k, q.rows);
    const VaryingOperand v_operand(v, q.rows);
    const int64_t k_size = k_operand.scratch_size();
    const int64_t v_size = v_operand.scratch_size();
    const int64_t scores_size = block_rows() * keys();
    const int64_t q_size = block_rows() * q.columns;
    ASSIGN_OR_RETURN(
        Tensor memory,
        context.Temporary(DType::kFloat32,
                          {k_size + v_size + scores_size + q_size + keys()}));
    float* packed = memory.mutable_data<float>();
    Scratch scratch = {.scores = packed + k_size + v_size};
    scratch.queries = scratch.scores + scores_size;
    scratch.scales = scratch.queries + q_size;
    std::fill_n(scratch.scales, keys(), scale);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t head = i / blocks();
      const auto is_new = [&](const Matrices& x) {
        return i == begin ||
               (i % blocks() == 0 && x.Offset(head) != x.Offset(head - 1));
      };
      if (is_new(k) || is_new(v)) {
        scratch.k = k_operand.Load(
            context.input(1).data<float>() + k.Offset(head), packed);
        scratch.v = v_operand.Load(
            context.input(2).data<float>() + v.Offset(head), packed + k_size);
      }
      const int64_t row = i % blocks() * block_rows();
      const int64_t rows = std::min(block_rows(), q.rows - row);
      if (rows <= 0) continue;
      if (keys() > 0) {
        k_operand.Multiply(Scores(context, head, row, rows, scratch), rows);
        ToWeights(scratch.scores, rows);
        if (context.num_inputs() > 4)
          Blank(context, head, row, rows, scratch.scores);
      }
      v_operand.Multiply({.a = scratch.scores,
                          .rows = simd::RowLayout::Matrix(keys(), keys()),
                          .packed_b = scratch.v,
                          .columns = v.columns,
                          .c = context.output().mutable_data<float>() +
                               out.Offset(head) + row * out.row_stride,
                          .c_stride = out.row_stride},
                         rows);
    }
    return absl::OkStatus();
  }

  bool IsOneStep() const {
    return q.rows == 1 && keys() > 0 && q.columns > 0 && q.has_dense_rows() &&
           k.row_stride == 1 && v.column_stride == 1;
  }

  absl::Status AttendStep(const KernelContext& context) const {
    const int64_t heads = out.count();
    const int64_t sums_size = CeilDiv(keys(), CachePass::kKeys) * v.columns;
    ASSIGN_OR_RETURN(
        Tensor memory,
        context.Temporary(DType::kFloat32,
                          {keys() + heads * (keys() + sums_size)}));
    float* scales = memory.mutable_data<float>();
    float* scores = scales + keys();
    float* sums = scores + heads * keys();  // [head, piece, column]
    std::fill_n(scales, keys(), scale);
    const auto for_each_head = [&](int64_t ns, auto visit) {
      context.ParallelFor(heads, static_cast<double>(ns),
                          [&](int64_t begin, int64_t end) {
                            for (; begin < end; ++begin) visit(begin);
                          });
    };

    CachePass{heads, keys(), k.column_stride, k.rows}.Run(
        context,
        [&](int64_t head) -> simd::RowProductArgs {
          const simd::GemmArgs args =
              Scores(context, head, 0, 1,
                     {.scores = scores + head * keys(), .scales = scales});
          return {args.a, context.input(1).data<float>() + k.Offset(head),
                  k.AsWeights(), args.c, args.epilogue};
        },
        [](simd::RowProductArgs& piece, int64_t key, int64_t keys) {
          piece.layout.columns = keys;
          piece.c += key;
          piece.epilogue = piece.epilogue.At(key, key);
        });
    for_each_head(keys(), [&](int64_t head) {
      ToWeights(scores + head * keys(), 1);
      if (context.num_inputs() > 4)
        Blank(context, head, 0, 1, scores + head * keys());
    });
    CachePass{heads, keys(), v.row_stride, v.columns}.Run(
        context,
        [&](int64_t head) -> simd::RowProductArgs {
          return {scores + head * keys(),
                  context.input(2).data<float>() + v.Offset(head),
                  v.AsWeights(), sums + head * sums_size};
        },
        [&](simd::RowProductArgs& piece, int64_t key, int64_t keys) {
          piece.layout.depth = keys;
          piece.a += key;
          piece.c += key / CachePass::kKeys * v.columns;
        });
    for_each_head(sums_size / 4, [&](int64_t head) {
      const float* from = sums + head * sums_size;
      float* to = context.output().mutable_data<float>() + out.Offset(head);
      std::copy_n(from, v.columns, to);
      for (int64_t at = v.columns; at < sums_size; at += v.columns) {
        std::transform(to, to + v.columns, from + at, to, std::plus());
      }
    });
    return absl::OkStatus();
  }

  // The product that leaves the scores of some rows in `scratch.scores`.
  simd::GemmArgs Scores(const KernelContext& context, int64_t head, int64_t row,
                        int64_t rows, const Scratch& scratch) const {
    simd::GemmArgs args = {
        .a = context.input(0).data<float>() + q.Offset(head) +
             row * q.row_stride,
        .rows = simd::RowLayout::Matrix(q.columns, q.row_stride),
        .packed_b = scratch.k,
        .columns = keys(),
        .c = scratch.scores,
        .c_stride = keys(),
        .epilogue = {.scale = scratch.scales}};
    if (!q.has_dense_rows()) {
      CopyToDenseRows(args.a, q.FirstRows(rows), scratch.queries);
      args.a = scratch.queries;
      args.rows = simd::RowLayout::Matrix(q.columns, q.columns);
    }
    if (context.num_inputs() > 3) {
      const float* first = context.input(3).data<float>() + mask.Offset(head) +
                           row * mask.row_stride;
      if (!mask.has_dense_rows()) {
        CopyToDenseRows(first, mask.FirstRows(rows), scratch.scores);
        args.epilogue.residual = scratch.scores;
      } else if (mask.row_stride == 0) {
        args.epilogue.bias = first;
      } else {
        args.epilogue.residual = first;
      }
    }
    return args;
  }

  void ToWeights(float* scores, int64_t rows) const {
    softmax(scores, {rows, keys(), keys(), 1}, scores);
    if (!zero_nans) return;
    // The weights of a row share a divisor, so all are NaN or none is.
    for (; rows > 0; --rows, scores += keys()) {
      if (std::isnan(*scores)) std::fill_n(scores, keys(), 0.0F);
    }
  }

  void Blank(const KernelContext& context, int64_t head, int64_t row,
             int64_t rows, float* weights) const {
    const bool* marks = context.input(4).data<bool>() + blank.Offset(head);
    for (int64_t i = 0; i < rows; ++i) {
      if (marks[(row + i) * blank.row_stride]) {
        std::fill_n(weights + i * keys(), keys(), 0.0F);
      }
    }
  }

  Matrices q;
  Matrices k;
  Matrices v;
  Matrices mask;
  Matrices blank;
  Matrices out;
  float scale;
  bool zero_nans;
  simd::MapLines softmax = simd::FindFloatReductions().softmax;
};

absl::StatusOr<Kernel> PrepareAttention(const PrepareContext& context) {
  if (context.output().size() == 0) return EmptyKernel();
  const auto& attrs = context.attrs<ops::AttentionAttrs>();
  const absl::Span<const int64_t> perm_out = attrs.perm_out;
  Shape inverse(perm_out.size());
  for (int i = 0; i < perm_out.size(); ++i) inverse[perm_out[i]] = i;
  Attention attention = {
      .q = Matrices::Of(context.input(0).shape(), attrs.perm_q),
      .k = Matrices::Of(context.input(1).shape(), attrs.perm_k),
      .v = Matrices::Of(context.input(2).shape(), attrs.perm_v),
      .out = Matrices::Of(context.output().shape(), inverse),
      .scale = static_cast<float>(attrs.scale),
      .zero_nans = attrs.zero_nans};
  Matrices& mask = attention.mask;
  if (context.num_inputs() > 3) {
    mask = Matrices::Of(context.input(3).shape());
    if (mask.rows == 1) mask.row_stride = 0;
    if (mask.columns == 1) mask.column_stride = 0;
    mask.columns = attention.keys();
  }
  Matrices& blank = attention.blank;
  if (context.num_inputs() > 4) {
    blank = Matrices::Of(context.input(4).shape());
    if (blank.rows == 1) blank.row_stride = 0;
  }
  for (Matrices* operand : {&attention.q, &mask, &blank}) {
    operand->BroadcastTo(attention.out.batch);
  }
  for (Matrices* shared : {&attention.k, &attention.v}) {
    shared->BroadcastTo(attention.out.batch);
    if (attrs.group == 1) continue;
    shared->batch.back() /= attrs.group;
    shared->batch.push_back(attrs.group);
    shared->batch_strides.push_back(0);
  }
  const auto blocks =
      static_cast<double>(attention.out.count() * attention.blocks());
  return Kernel{.run = attention,
                .cost_ns = blocks * attention.BlockNs(),
                .splits = true};
}

}  // namespace

void AddLinalgAttentionKernels(KernelRegistry& registry) {
  registry.Add(ops::kAttention, PrepareAttention);
}

}  // namespace sluice

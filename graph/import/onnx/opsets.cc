#include "graph/import/onnx/opsets.h"

#include <algorithm>

namespace sluice::onnx {
namespace {

struct CheckedVersion {
  absl::string_view domain;
  int64_t version;
  absl::string_view ops;
};

// For each op, the newest of its versions whose specification its lowering was
// checked against. An op that is not named here was checked for version 1.
//
// To admit a new opset, read what it says of each op that it changes, and only
// then move that op to a new row. tests/graph/import/onnx/schemas_test.py fails
// while any op has a later version than its row says.
constexpr CheckedVersion kChecked[] = {
    {"", 7, "And Or Xor"},
    {"", 9, "Shrink TfIdfVectorizer"},
    {"", 10, "ConvInteger MatMulInteger QLinearConv StringNormalizer Upsample"},
    {"", 11,
     "ConcatFromSequence DynamicQuantizeLinear NonMaxSuppression Scatter "
     "SequenceAt SequenceConstruct SequenceEmpty SequenceErase "
     "SequenceInsert SequenceLength"},
    {"", 13,
     "Abs ArgMax ArgMin Ceil Clip Concat Erf Exp Expand Floor Gather "
     "GatherElements Greater Hardmax LRN Less Log LogSoftmax MatMul Max Mean "
     "Min Neg NonZero Reciprocal ReduceSum Sigmoid Sign Slice Softmax "
     "SoftmaxCrossEntropyLoss Sqrt Sum Tanh Tile"},
    {"", 14, "Add CumSum Div Mul Relu Sub Trilu"},
    {"", 15, "BatchNormalization Pow"},
    {"", 16, "GreaterOrEqual LeakyRelu LessOrEqual PRelu Where"},
    {"", 17,
     "BlackmanWindow HannWindow LayerNormalization MelWeightMatrix STFT "
     "SequenceMap"},
    {"", 18,
     "BitwiseAnd BitwiseNot BitwiseOr BitwiseXor CenterCropPad Col2Im "
     "ReduceL1 ReduceL2 ReduceMean ReduceProd ReduceSumSquare Split"},
    {"", 19, "Equal Resize"},
    {"", 20,
     "AffineGrid DFT Gelu ImageDecoder IsInf IsNaN ReduceMax ReduceMin "
     "RegexFullMatch StringConcat StringSplit"},
    {"", 21, "GroupNormalization QLinearMatMul"},
    {"", 22,
     "Acos Acosh Asin Asinh Atan Atanh AveragePool Bernoulli Conv "
     "ConvTranspose Cos Cosh DeformConv Det Dropout Elu EyeLike GRU "
     "GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample HardSigmoid "
     "HardSwish InstanceNormalization LSTM LpNormalization LpPool MaxPool "
     "MaxUnpool Mish Multinomial NegativeLogLikelihoodLoss RNN RandomNormal "
     "RandomNormalLike RandomUniform RandomUniformLike RoiAlign Round Selu "
     "Sin Sinh Softplus Softsign Tan ThresholdedRelu"},
    {"", 23, "RMSNormalization RotaryEmbedding"},
    {"", 24, "SplitToSequence Swish TensorScatter TopK"},
    {"", 25,
     "Attention CastLike Constant ConstantOfShape Flatten Identity If Loop "
     "Pad Reshape Scan Shape Size Squeeze Transpose Unsqueeze"},
    {"", 26, "BitCast CumProd"},
    {"", 27, "Range"},
    {"", 28,
     "BitShift Cast Celu Compress DepthToSpace DequantizeLinear Einsum Mod "
     "OneHot Optional OptionalGetElement OptionalHasElement QuantizeLinear "
     "ReduceLogSum ReduceLogSumExp ReverseSequence SpaceToDepth SwiGLU "
     "Unique"},
    {"", 29,
     "CausalConvWithState DequantizePacked Expm1 GatherND GeGLU Gemm "
     "GroupedMatMul HammingWindow LinearAttention Log1p LogCumSumExp "
     "MeanVarianceNormalization Pack ScatterElements ScatterND Unpack"},
    {"ai.onnx.ml", 4, "LabelEncoder"},
    {"ai.onnx.ml", 5,
     "TreeEnsemble TreeEnsembleClassifier TreeEnsembleRegressor"},
};

}  // namespace

int64_t NewestOpset(absl::string_view domain) {
  int64_t newest = 1;
  for (const CheckedVersion& row : kChecked) {
    if (row.domain == domain) newest = std::max(newest, row.version);
  }
  return newest;
}

}  // namespace sluice::onnx

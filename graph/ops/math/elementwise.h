// Element-wise ops. Inputs have one dtype unless an op says otherwise, and
// their shapes broadcast as in NumPy. Signed overflow wraps.
//
// "Real" means any integer or floating-point dtype; "float" any floating-point
// one.

#ifndef GRAPH_OPS_MATH_ELEMENTWISE_H_
#define GRAPH_OPS_MATH_ELEMENTWISE_H_

#include "graph/op.h"

namespace sluice::ops {

// (real or complex x) -> y. Abs of a complex number is a float.
extern const Op kNeg;
extern const Op kAbs;
extern const Op kSign;
extern const Op kSquare;

// (float or complex x) -> y.
extern const Op kReciprocal;
extern const Op kSqrt;
extern const Op kRsqrt;
extern const Op kExp;
extern const Op kLog;

// (float x) -> y.
extern const Op kExpm1;
extern const Op kLog1p;
extern const Op kSin;
extern const Op kCos;
extern const Op kTan;
extern const Op kAsin;
extern const Op kAcos;
extern const Op kAtan;
extern const Op kSinh;
extern const Op kCosh;
extern const Op kTanh;
extern const Op kAsinh;
extern const Op kAcosh;
extern const Op kAtanh;
extern const Op kErf;
extern const Op kErfc;
extern const Op kLgamma;
extern const Op kDigamma;

// (real x) -> y. Round takes halves to the even neighbour.
extern const Op kFloor;
extern const Op kCeil;
extern const Op kRound;

// (float x) -> bool.
extern const Op kIsNan;
extern const Op kIsInf;
extern const Op kIsFinite;

// Activations, (float x) -> y. NaN stays NaN.
extern const Op kRelu;   // also for integers
extern const Op kRelu6;  // also for integers
extern const Op kSigmoid;
extern const Op kSoftplus;
extern const Op kSoftsign;
extern const Op kSwish;      // x * sigmoid(x)
extern const Op kHardSwish;  // x * clip(x / 6 + 1 / 2, 0, 1)
extern const Op kGelu;       // x / 2 * (1 + erf(x / sqrt(2)))
extern const Op kGeluTanh;   // its usual approximation by tanh

// x > 0 ? x : alpha * x.
struct LeakyReluAttrs {
  double alpha = 0;
};
extern const OpWith<LeakyReluAttrs> kLeakyRelu;

// scale * (x < 0 ? alpha * expm1(x) : x), so SELU too.
struct EluAttrs {
  double alpha = 1;
  double scale = 1;
};
extern const OpWith<EluAttrs> kElu;

// clip(alpha * x + beta, 0, 1).
struct HardSigmoidAttrs {
  double alpha = 0;
  double beta = 0;
};
extern const OpWith<HardSigmoidAttrs> kHardSigmoid;

// (real x, slope) -> x > 0 ? x : slope * x.
extern const Op kPRelu;

// (real x, low, high) -> min(max(x, low), high). For one bound, use Maximum or
// Minimum.
extern const Op kClip;

// (real or complex x, y) -> z.
extern const Op kAdd;  // also joins strings
extern const Op kSub;
extern const Op kMul;
extern const Op kDiv;  // integers: towards zero; division by zero fails
extern const Op kPow;  // integers: a negative exponent fails
extern const Op kSquaredDifference;

// (real x, y) -> z. An integer division by zero fails.
extern const Op kFloorDiv;
extern const Op kFloorMod;     // has the sign of y
extern const Op kTruncateDiv;  // rounds towards zero, floats too
extern const Op kTruncateMod;  // has the sign of x, like fmod
extern const Op kMaximum;      // NaN if either is
extern const Op kMinimum;      // NaN if either is

// (float x, y) -> z.
extern const Op kAtan2;     // the angle of the point (y, x)
extern const Op kDivNoNan;  // 0 where y is 0
extern const Op kMulNoNan;  // 0 where y is 0
extern const Op kXdivy;     // x / y, but 0 where x is 0
extern const Op kXlogy;     // x * log(y), but 0 where x is 0
extern const Op kXlog1py;   // x * log1p(y), but 0 where x is 0

// (real x, y) -> bool. The first two also take bool, complex and string.
extern const Op kEqual;
extern const Op kNotEqual;
extern const Op kLess;
extern const Op kLessEqual;
extern const Op kGreater;
extern const Op kGreaterEqual;

// (bool x[, y]) -> bool. Exclusive or is NotEqual.
extern const Op kLogicalNot;
extern const Op kLogicalAnd;
extern const Op kLogicalOr;

// (integer x[, y]) -> z. A shift's count is clamped to [0, bits - 1].
extern const Op kBitwiseNot;
extern const Op kBitwiseAnd;
extern const Op kBitwiseOr;
extern const Op kBitwiseXor;
extern const Op kShiftLeft;
extern const Op kShiftRight;  // arithmetic for signed dtypes

// (float real part, imaginary part) -> complex.
extern const Op kComplex;
// (complex x) -> float; Conj gives a complex.
extern const Op kReal;
extern const Op kImag;
extern const Op kAngle;
extern const Op kConj;

// (x) -> x as `dtype`. Floats become integers towards zero, integers wrap,
// any number but 0 is true, and a complex loses its imaginary part. Numbers are
// written to and read from strings in decimal, with "NaN", "INF" and "-INF"; a
// string that holds no number fails.
struct CastAttrs {
  DType dtype = DType::kUnknown;
  // A Cast to float16 rounds, rather than leave the value in float32 for the
  // next op. See graph/passes/widen_float16.h.
  bool rounds = false;
};
extern const OpWith<CastAttrs> kCast;

// (bool condition, x, y) -> condition ? x : y, in any dtype. All three
// broadcast.
extern const Op kSelect;

// (real or complex x...) -> their sum, from left to right. They broadcast.
extern const Op kAddN;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_MATH_ELEMENTWISE_H_

// The activations that a matrix product or a convolution can absorb.

#ifndef GRAPH_OPS_LINALG_ACTIVATION_H_
#define GRAPH_OPS_LINALG_ACTIVATION_H_

#include <cstdint>

namespace sluice {

// All of them keep a NaN.
struct Activation {
  enum Kind : uint8_t {
    kNone,
    kClamp,      // min(max(x, alpha), beta)
    kLeakyRelu,  // x < 0 ? alpha * x : x
    kSigmoid,
    kTanh,
    kSwish,        // x * sigmoid(x)
    kHardSigmoid,  // min(max(alpha * x + beta, 0), 1)
    kHardSwish,    // x * min(max(x / 6 + 1 / 2, 0), 1)
    kGelu,
    kGeluTanh,
    kLast = kGeluTanh,
  };

  Kind kind = kNone;
  float alpha = 0;
  float beta = 0;
};

}  // namespace sluice

#endif  // GRAPH_OPS_LINALG_ACTIVATION_H_

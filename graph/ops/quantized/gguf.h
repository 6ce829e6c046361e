// The formats in which GGUF files hold weights: blocks of a few scales and many
// short codes.

#ifndef GRAPH_OPS_QUANTIZED_GGUF_H_
#define GRAPH_OPS_QUANTIZED_GGUF_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "graph/op.h"

namespace sluice::ops {

struct GgufFormat {
  // Null if there is none of that name, such as "q4_k".
  static const GgufFormat* Find(absl::string_view name);

  const char* name;
  int elements;  // in a block
  int bytes;
  // Gives the elements of one block.
  void (*decode)(const uint8_t* block, float* elements);
};

// (uint8[blocks * bytes]) -> float32 in `shape`, whose rows are whole blocks.
struct DecodeGgufAttrs {
  const GgufFormat* format = nullptr;
  Shape shape;
};
extern const OpWith<DecodeGgufAttrs> kDecodeGguf;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_QUANTIZED_GGUF_H_

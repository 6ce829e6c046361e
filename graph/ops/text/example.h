// Reading serialized records of named features; see example.proto.

#ifndef GRAPH_OPS_TEXT_EXAMPLE_H_
#define GRAPH_OPS_TEXT_EXAMPLE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "graph/op.h"

namespace sluice::ops {

struct ExampleFeature {
  std::string key;
  // String, float32 or int64. Ranked for a dense feature, of which only the
  // first dimension may be unknown; unranked for a ragged one.
  TensorInfo type;
};

// (a scalar or vector of records, a default for each dense feature) -> for each
// feature in turn, a dense tensor, or values and int64 splits.
//
// A dense feature of fixed shape takes its default where it is missing, and is
// required if that is empty. One of open length is padded with its default,
// which is one element.
struct ParseExampleAttrs {
  static ParseExampleAttrs Of(std::vector<ExampleFeature> features);

  std::vector<ExampleFeature> features;
  int64_t num_outputs = 0;
};
extern const OpWith<ParseExampleAttrs> kParseExample;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_TEXT_EXAMPLE_H_

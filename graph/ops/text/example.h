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

// (a scalar or vector of records, bool optional[features]) -> for each list of
// features in turn: its values, the int64 splits of the records into steps, and
// those of the steps into values.
//
// For a ranked type, which is that of one step, the values are [steps,
// type...]. A record may lack only the lists that are optional.
struct ParseFeatureListsAttrs {
  std::vector<ExampleFeature> features;
  int64_t num_outputs = 0;
};
extern const OpWith<ParseFeatureListsAttrs> kParseFeatureLists;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_TEXT_EXAMPLE_H_

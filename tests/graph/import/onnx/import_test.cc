// What the ONNX importer promises the rest of the engine. What its graphs
// compute is checked against ONNX Runtime by the Python tests beside this one.

#include "graph/import/onnx/import.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "graph/core_ops.h"
#include "graph/import/onnx/onnx.pb.h"
#include "tests/support/tensors.h"

namespace sluice::onnx {
namespace {

using Names = std::vector<std::string>;

enum ElementType { kFloat = 1, kInt64 = 7, kBool = 9, kDouble = 11 };

void AddInput(wire::Graph& graph, const std::string& name, ElementType type) {
  wire::Value& value = *graph.add_inputs();
  value.set_name(name);
  value.mutable_type()->mutable_tensor()->set_element_type(type);
  value.mutable_type()->mutable_tensor()->mutable_shape();
}

wire::Node& AddNode(wire::Graph& graph, const std::string& op,
                    const Names& inputs, const std::string& output) {
  wire::Node& node = *graph.add_nodes();
  node.set_op_type(op);
  for (const std::string& name : inputs) node.add_inputs(name);
  node.add_outputs(output);
  return node;
}

wire::Tensor& AddDoubles(wire::Graph& graph, const std::string& name,
                         int count) {
  wire::Tensor& tensor = *graph.add_initializers();
  tensor.set_name(name);
  tensor.set_element_type(kDouble);
  tensor.add_dims(count);
  tensor.set_raw(std::string(count * sizeof(double), '\0'));
  return tensor;
}

absl::StatusOr<Graph> Extract(const wire::Model& model, const Names& feeds,
                              const std::string& fetch) {
  ASSIGN_OR_RETURN(const auto source,
                   ImportModel(model.SerializeAsString(), {}));
  ASSIGN_OR_RETURN(Extraction extraction,
                   source->Extract({.feeds = feeds, .fetches = {fetch}}));
  return std::move(extraction.graph);
}

int64_t Count(const Graph& graph, const Op& op) {
  return std::ranges::count(graph.nodes, &op, &Node::op);
}

TEST(OnnxImportTest, GraphsShareAlignedWeightsThatOutliveTheSource) {
  for (const int count : {1, 1000}) {
    wire::Model model;
    AddDoubles(*model.mutable_graph(), "odd", count);
    ASSERT_OK_AND_ASSIGN(auto source,
                         ImportModel(model.SerializeAsString(), {}));
    ASSERT_OK_AND_ASSIGN(const auto a, source->Extract({.fetches = {"odd"}}));
    ASSERT_OK_AND_ASSIGN(const auto b, source->Extract({.fetches = {"odd"}}));
    source.reset();

    const Tensor& weights = *a.graph.value(a.graph.fetches[0].output);
    EXPECT_EQ(weights.data(), b.graph.value(b.graph.fetches[0].output)->data());
    EXPECT_EQ(reinterpret_cast<uintptr_t>(weights.data()) % sizeof(double), 0);
    EXPECT_EQ(std::ranges::count(weights.values<double>(), 0.0), count);
  }
}

TEST(OnnxImportTest, ExternalDataNeedsAFolder) {
  wire::Model model;
  wire::Tensor& tensor = AddDoubles(*model.mutable_graph(), "w", 1);
  tensor.set_location(1);
  wire::Entry& entry = *tensor.add_external();
  entry.set_key("location");
  entry.set_value("weights.bin");
  EXPECT_TRUE(FailsWith(Extract(model, {}, "w"), "'weights.bin'"));
}

// Negates x, with `condition_op` giving the next condition.
wire::Model LoopModel(const std::string& count,
                      const std::string& condition_op) {
  wire::Model model;
  wire::Graph& graph = *model.mutable_graph();
  AddInput(graph, "n", kInt64);
  AddInput(graph, "x", kFloat);
  wire::Attribute& attribute =
      *AddNode(graph, "Loop", {count, "", "x"}, "y").add_attributes();
  attribute.set_name("body");
  wire::Graph& body = *attribute.mutable_g();
  AddInput(body, "i", kInt64);
  AddInput(body, "going", kBool);
  AddInput(body, "v", kFloat);
  AddNode(body, condition_op, {"going"}, "next_going");
  AddNode(body, "Neg", {"v"}, "next_v");
  body.add_outputs()->set_name("next_going");
  body.add_outputs()->set_name("next_v");
  return model;
}

TEST(OnnxImportTest, LoopsCarryACounterAndAConditionOnlyIfTheyNeedThem) {
  const auto variables = [](const wire::Model& model) {
    return Count(Extract(model, {"n", "x"}, "y").value(), ops::kNextIteration);
  };
  EXPECT_EQ(variables(LoopModel("n", "Not")), 3);
  EXPECT_EQ(variables(LoopModel("n", "Identity")), 2);
  EXPECT_EQ(variables(LoopModel("", "Not")), 2);
}

TEST(OnnxImportTest, ALongChainInReverseOrderLoads) {
  constexpr int kLength = 50'000;
  wire::Model model;
  AddInput(*model.mutable_graph(), "0", kFloat);
  for (int i = kLength; i > 0; --i) {
    AddNode(*model.mutable_graph(), "Neg", {std::to_string(i - 1)},
            std::to_string(i));
  }
  ASSERT_OK_AND_ASSIGN(const Graph graph,
                       Extract(model, {"0"}, std::to_string(kLength)));
  EXPECT_EQ(graph.size(), kLength + 1);
}

TEST(OnnxImportTest, EachSupportedOpIsListedOnceInOrder) {
  const Names names = SupportedOps();
  EXPECT_TRUE(std::ranges::binary_search(names, "Conv"));
  EXPECT_EQ(std::ranges::adjacent_find(names, std::greater_equal()),
            names.end());
}

// The bytes are those that the onnx package writes for an Identity from
// x: float[batch,3,?] to y: float[rows,3,?], with the property labels="a\nb".
TEST(OnnxImportTest, KeepsDimensionNamesAndMetadata) {
  const std::string bytes = absl::HexStringToBytes(
      "08083a4c0a100a017812017922084964656e746974791201675a1a0a017812150a130801"
      "120f0a07120562617463680a0208030a0062190a017912140a120801120e0a061204726f"
      "77730a0208030a0042040a001011720d0a066c6162656c731203610a62");
  ASSERT_OK_AND_ASSIGN(const auto source, ImportModel(bytes, {}));
  const SourceSignature& signature = source->signatures()[0];
  EXPECT_EQ(signature.inputs[0].dim_names, Names({"batch", "", ""}));
  EXPECT_EQ(signature.outputs[0].dim_names, Names({"rows", "", ""}));
  const std::map<std::string, std::string> expected = {{"labels", "a\nb"}};
  EXPECT_EQ(source->metadata(), expected);
}

// Whatever inputs a node has or lacks, lowering it gives a graph or a Status.
TEST(OnnxImportTest, NoOpAssumesItsInputsOrAttributes) {
  for (const std::string& op : SupportedOps()) {
    for (int count = 0; count <= 12; ++count) {
      wire::Model model;
      AddInput(*model.mutable_graph(), "x", count % 2 ? kFloat : kInt64);
      wire::Node& node =
          AddNode(*model.mutable_graph(), op, Names(count, "x"), "y");
      if (const size_t dot = op.rfind('.'); dot != std::string::npos) {
        node.set_domain(op.substr(0, dot));
        node.set_op_type(op.substr(dot + 1));
      }
      const absl::Status status = Extract(model, {"x"}, "y").status();
      if (!status.ok()) {
        EXPECT_TRUE(FailsWith(status, "node 'y'")) << op;
      }
    }
  }
}

}  // namespace
}  // namespace sluice::onnx

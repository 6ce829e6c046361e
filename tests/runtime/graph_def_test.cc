#include <gtest/gtest.h>

#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "graph/import/tensorflow/import.h"
#include "sluice/sluice.h"
#include "tests/support/tensors.h"

namespace sluice {
namespace {

std::string Def(const std::string& name, const std::string& op,
                const std::vector<std::string>& inputs = {},
                const std::string& attrs = "") {
  std::string text = absl::StrCat("node { name: '", name, "' op: '", op, "' ");
  for (const std::string& input : inputs) {
    absl::StrAppend(&text, "input: '", input, "' ");
  }
  return absl::StrCat(text, attrs, " }\n");
}

std::string AttrText(const std::string& key, const std::string& value) {
  return absl::StrCat("attr { key: '", key, "' value { ", value, " } } ");
}

std::string Input(const std::string& name, const char* dtype = "DT_FLOAT") {
  return Def(name, "Placeholder", {},
             AttrText("dtype", absl::StrCat("type: ", dtype)));
}

std::string Constant(const std::string& name, const std::string& tensor,
                     const std::vector<std::string>& controls = {}) {
  return Def(name, "Const", controls,
             AttrText("value", absl::StrCat("tensor { ", tensor, " }")));
}

std::string Floats(int64_t size, const std::string& values) {
  return absl::StrCat("dtype: DT_FLOAT tensor_shape { dim { size: ", size,
                      " } } ", values);
}

// A function of one argument, x.
std::string Function(const std::string& name, const std::string& nodes,
                     const std::string& result) {
  return absl::StrCat("function { signature { name: '", name,
                      "' input_arg { name: 'x' } output_arg { name: 'y' } } ",
                      absl::StrReplaceAll(nodes, {{"node {", "node_def {"}}),
                      "ret { key: 'y' value: '", result, "' } }\n");
}

absl::StatusOr<Model> Load(const std::string& text) {
  return Engine({.threads = 1}).Load(text, ModelFormat::kGraphDefText);
}

absl::StatusOr<Tensor> Fetch(const std::string& text, const std::string& output,
                             const std::vector<NamedTensor>& feeds = {}) {
  ASSIGN_OR_RETURN(const Model model, Load(text));
  ASSIGN_OR_RETURN(const auto results, model.Run(feeds, {output}));
  return results[0];
}

NamedTensor Scalar(const std::string& name, float value) {
  return {name, Tensor::Scalar(value)};
}

TEST(GraphDefTest, TextMayHaveAByteOrderMarkCrLfAndUnknownFields) {
  const std::string text =
      "\xEF\xBB\xBF# a comment\r\n" + Input("x") +
      Def("y", "Neg", {"x"},
          "device: '/gpu:0'\r\n experimental_type { type_id: TFT_PRODUCT }") +
      "versions { producer: 27 min_consumer: 12 }\r\n";
  EXPECT_TRUE(Near(Fetch(text, "y", {Scalar("x", 2)}), Tensor::Scalar(-2.F)));
}

TEST(GraphDefTest, ASyntaxErrorGivesItsLine) {
  EXPECT_TRUE(FailsWith(Load(Input("x") + "node { name 'y' }"), "line 2"));
}

TEST(GraphDefTest, TheLastValueOfAConstantRepeatsAndNoneMeansZero) {
  EXPECT_TRUE(Near(Fetch(Constant("c", Floats(5, "float_val: [1, 2]")), "c"),
                   Make<float>({5}, {1, 2, 2, 2, 2})));
  EXPECT_TRUE(
      Near(Fetch(Constant("c", Floats(2, "")), "c"), Make<float>({2}, {0, 0})));
}

TEST(GraphDefTest, AFaultyConstantIsNamed) {
  for (const std::string& tensor :
       {Floats(2, "tensor_content: 'abc'"), Floats(1, "float_val: [1, 2]"),
        Floats(-1, ""), Floats(int64_t{1} << 60, "")}) {
    EXPECT_TRUE(FailsWith(Fetch(Constant("c", tensor), "c"), "node 'c'"));
  }
}

TEST(GraphDefTest, AHugeSplatInAnUntakenBranchTakesNoMemory) {
  const std::string text =
      Input("x") + Input("p", "DT_BOOL") + Def("fork", "Switch", {"x", "p"}) +
      Def("taken", "Identity", {"fork:1"}) +
      Constant("huge", Floats(int64_t{1} << 33, "float_val: 1"), {"^taken"}) +
      Def("y", "Merge", {"fork", "huge"});
  EXPECT_TRUE(
      Near(Fetch(text, "y", {Scalar("x", 2), {"p", Tensor::Scalar(false)}}),
           Tensor::Scalar(2.F)));
}

TEST(GraphDefTest, ExtractsShareTheirWeights) {
  const std::string text =
      Constant("c", Floats(2, "tensor_content: 'abcdefgh'"));
  ASSERT_OK_AND_ASSIGN(const auto source,
                       tensorflow::ImportGraphDefText(text, {}));
  ASSERT_OK_AND_ASSIGN(const Extraction a, source->Extract({"", {}, {"c"}}));
  ASSERT_OK_AND_ASSIGN(const Extraction b, source->Extract({"", {}, {"c"}}));
  EXPECT_EQ(a.graph.value(a.graph.fetches[0].output)->data(),
            b.graph.value(b.graph.fetches[0].output)->data());
}

TEST(GraphDefTest, APackedWeightComesBackAfterTheFileHasChanged) {
  const Tensor weights = RandomFloats({256, 256}, 1);
  const std::string bytes(static_cast<const char*>(weights.data()),
                          weights.size() * sizeof(float));
  const std::string path = testing::TempDir() + "packed.pbtxt";
  std::ofstream(path) << Input("x")
                      << Constant(
                             "w",
                             "dtype: DT_FLOAT tensor_shape { dim { size: "
                             "256 } dim { size: 256 } } tensor_content: '" +
                                 absl::CEscape(bytes) + "'")
                      << Def("y", "MatMul", {"x", "w"});
  ASSERT_OK_AND_ASSIGN(const Model model, Engine().Load(path));
  ASSERT_OK(model.Run({{"x", RandomFloats({3, 256}, 2)}}, {"y"}).status());
  std::ofstream(path) << "overwritten";
  model.ReleaseMemory();

  ASSERT_OK_AND_ASSIGN(Tensor identity,
                       Tensor::Zeros(DType::kFloat32, {256, 256}));
  for (int64_t i = 0; i < 256; ++i) identity.mutable_data<float>()[i * 257] = 1;
  ASSERT_OK_AND_ASSIGN(const auto y, model.Run({{"x", identity}}, {"y"}));
  EXPECT_TRUE(Near(y[0], weights, 0));
  ASSERT_OK_AND_ASSIGN(const auto w, model.Run({}, {"w"}));
  EXPECT_TRUE(Near(w[0], weights, 0));
}

TEST(GraphDefTest, AFeedCutsOffWhatIsBeforeIt) {
  const std::string text =
      Input("x") +
      Def("decoded", "Frobnicate", {"x"}, AttrText("T", "type: DT_FLOAT")) +
      Def("y", "Neg", {"decoded"});
  EXPECT_TRUE(
      Near(Fetch(text, "y", {Scalar("decoded:0", 2)}), Tensor::Scalar(-2.F)));
  EXPECT_TRUE(
      FailsWith(Fetch(text, "y", {{"decoded", Tensor::Scalar(2)}}), "float32"));
}

TEST(GraphDefTest, AControlEdgeFromAFedNodeStillRunsIt) {
  const std::string text =
      Input("x") + Def("a", "Neg", {"x"}) + Def("y", "Neg", {"a", "^a"});
  EXPECT_TRUE(FailsWith(Fetch(text, "y", {Scalar("a", 2)}), "'x' must be fed"));
  EXPECT_TRUE(Near(Fetch(text, "y", {Scalar("a", 2), Scalar("x", 5)}),
                   Tensor::Scalar(-2.F)));
}

TEST(GraphDefTest, AnAxisFromTheWrongFrameIsRefused) {
  const std::string text =
      Constant("x", Floats(1, "")) + Constant("axis", "dtype: DT_INT32") +
      Def("enter", "Enter", {"x"}, AttrText("frame_name", "s: 'loop'")) +
      Def("joined", "ConcatV2", {"enter", "enter", "axis"}) +
      Def("y", "Exit", {"joined"});
  EXPECT_TRUE(FailsWith(Fetch(text, "y"), "'joined'"));
}

TEST(GraphDefTest, BadNamesAreRefused) {
  const std::string text = Input("image") + Def("y", "Neg", {"image"});
  const NamedTensor image = Scalar("image", 1);
  EXPECT_TRUE(FailsWith(Fetch(text, "y", {Scalar("imgae", 1)}), "'image'"));
  EXPECT_TRUE(FailsWith(Fetch(text, "y:1", {image}), "has no output 1"));
  EXPECT_TRUE(
      FailsWith(Fetch(text, "y", {image, Scalar("image:0", 1)}), "fed twice"));
}

TEST(GraphDefTest, NodesWithTooFewInputsAreRefused) {
  for (const char* op : {"Identity", "Switch", "Merge", "If", "Case", "While",
                         "Conv2D", "Assign", "FusedBatchNorm"}) {
    EXPECT_TRUE(FailsWith(Fetch(Def("y", op), "y"), "node 'y'")) << op;
  }
}

// Whatever such a node means, the answer is a value or an error that names it.
TEST(GraphDefTest, EveryOpSurvivesOddInputsAndNoAttributes) {
  const std::string sources = Input("x") + Constant("floats", Floats(2, "")) +
                              Constant("int", "dtype: DT_INT32 int_val: -1") +
                              Constant("text", "dtype: DT_STRING");
  for (const std::string& op : tensorflow::SupportedOps()) {
    std::string text = sources;
    std::vector<std::string> nodes;
    for (const char* source : {"x", "floats", "int", "text"}) {
      for (int count = 0; count <= 6; ++count) {
        nodes.push_back(absl::StrCat("odd_", source, count));
        text += Def(nodes.back(), op, std::vector<std::string>(count, source));
      }
    }
    ASSERT_OK_AND_ASSIGN(const Model model, Load(text));
    for (const std::string& node : nodes) {
      const absl::Status status = model.Run({Scalar("x", 1)}, {node}).status();
      if (status.ok() || absl::IsUnimplemented(status)) continue;
      EXPECT_TRUE(FailsWith(status, node)) << op;
    }
  }
}

TEST(GraphDefTest, AllUnsupportedOpsAreListedAtOnce) {
  const std::string text =
      Input("x") + Def("a", "Frobnicate", {"x"}) + Def("b", "Neg", {"a:2"}) +
      Def("c", "f", {"b"}) + Def("unneeded", "Unneeded", {"x"}) +
      Def("d", "Cast", {"x"}, AttrText("DstT", "type: DT_FLOAT8_E5M2")) +
      Def("y", "AddN", {"c", "d"}) + "library {" +
      Function("f", Def("inner", "Twiddle", {"x"}), "inner:out:0") + "}";
  ASSERT_OK_AND_ASSIGN(const auto source,
                       tensorflow::ImportGraphDefText(text, {}));
  ASSERT_OK_AND_ASSIGN(const Extraction extraction,
                       source->Extract({"", {"x"}, {"y"}}));
  EXPECT_EQ(extraction.unsupported_ops,
            std::vector<std::string>(
                {"Cast (DstT DT_FLOAT8_E5M2)", "Frobnicate", "Twiddle"}));
}

TEST(GraphDefTest, WhatALoweringDoesNotReadIsRefusedByName) {
  const auto run = [](const std::string& node) {
    return Fetch(Input("x") + node, "y", {Scalar("x", 2)});
  };
  EXPECT_TRUE(FailsWith(run(Def("y", "Neg", {"x"}, AttrText("twice", "b: 1"))),
                        "Neg (attribute 'twice')"));
  EXPECT_TRUE(FailsWith(run(Def("y", "Neg", {"x"}, AttrText("Twice", "b: 1"))),
                        "Neg (attribute 'Twice')"));
  EXPECT_TRUE(
      FailsWith(run(Def("y", "Identity", {"x", "x"})), "Identity (input 1)"));
  EXPECT_TRUE(FailsWith(run(Def("y", "BiasAdd", {"x", "x"},
                                AttrText("data_format", "s: 'HWNC'"))),
                        "BiasAdd (data_format 'HWNC')"));
  EXPECT_TRUE(Near(
      run(Def("y", "Neg", {"x"},
              AttrText("T", "type: DT_FLOAT") + AttrText("_hint", "i: 1"))),
      Tensor::Scalar(-2.F)));
}

TEST(GraphDefTest, AnAttributeOfTheWrongTypeIsNotTakenForAbsent) {
  for (const char* value :
       {"i: 1", "list { f: 1 f: 2 }", "", "placeholder: 'a'"}) {
    const std::string text =
        Input("x") + Def("y", "LeakyRelu", {"x"}, AttrText("alpha", value));
    EXPECT_TRUE(
        FailsWith(Fetch(text, "y", {Scalar("x", -1)}), "attribute 'alpha'"))
        << value;
  }
}

TEST(GraphDefTest, ARequiredAttributeIsNotTakenForZero) {
  const std::string text =
      Constant("x", Floats(2, "")) + Def("y", "Bucketize", {"x"});
  EXPECT_TRUE(FailsWith(Fetch(text, "y"), "attribute 'boundaries' is missing"));
}

// `outer` hands its attribute b on to `inner` as a, whose default is 7.
TEST(GraphDefTest, FunctionsTakeAttributesFromTheirCallers) {
  const std::string inner = absl::StrReplaceAll(
      Function(
          "inner",
          Def("n", "LeakyRelu", {"x"}, AttrText("alpha", "placeholder: 'a'")),
          "n:y:0"),
      {{"output_arg", "attr { name: 'a' default_value { f: 7 } } output_arg"}});
  const std::string callee =
      "func { name: 'inner' " + AttrText("a", "placeholder: 'b'") + "}";
  const std::string text =
      Input("x") + Def("two", "outer", {"x"}, AttrText("b", "f: 2")) +
      Def("three", "outer", {"x"}, AttrText("b", "f: 3")) +
      Def("seven", "inner", {"x"}) + Def("unset", "outer", {"x"}) +
      Def("y", "Pack", {"two", "three", "seven"}) + "library {" + inner +
      Function("outer",
               Def("n", "PartitionedCall", {"x"}, AttrText("f", callee)),
               "n:output:0") +
      "}";
  EXPECT_TRUE(Near(Fetch(text, "y", {Scalar("x", -1)}),
                   Make<float>({3}, {-2, -3, -7})));
  EXPECT_TRUE(
      FailsWith(Fetch(text, "unset", {Scalar("x", -1)}), "no caller sets"));
}

TEST(GraphDefTest, AComputedAlgorithmIsNotTakenForPhilox) {
  const std::string pair =
      "dtype: DT_INT32 tensor_shape { dim { size: 2 } } int_val: 1";
  const std::string text =
      Input("alg", "DT_INT32") + Constant("pair", pair) +
      Def("key", "StatelessRandomGetKeyCounter", {"pair"}) +
      Def("y", "StatelessRandomUniformV2", {"pair", "key", "key:1", "alg"});
  ASSERT_OK(Fetch(text, "y", {{"alg", Tensor::Scalar(1)}}).status());
  EXPECT_TRUE(
      FailsWith(Fetch(text, "y", {{"alg", Tensor::Scalar(2)}}), "Philox"));
}

TEST(GraphDefTest, AnUnsupportedOpInAnUnusedResultIsNoObstacle) {
  const std::string text =
      Input("x") + Def("call", "f", {"x"}) +
      "library { function { signature { name: 'f' input_arg { name: 'x' }"
      "  output_arg { name: 'y' } output_arg { name: 'z' } }"
      "  node_def { name: 'n' op: 'Twiddle' input: 'x' }"
      "  ret { key: 'y' value: 'x' } ret { key: 'z' value: 'n:out:0' } } }";
  EXPECT_TRUE(
      Near(Fetch(text, "call:0", {Scalar("x", 3)}), Tensor::Scalar(3.F)));
  EXPECT_TRUE(FailsWith(Fetch(text, "call:1", {Scalar("x", 3)}), "Twiddle"));
}

TEST(GraphDefTest, ItsOwnOutputsAreTheTensorsThatNothingReads) {
  ASSERT_OK_AND_ASSIGN(
      const Model model,
      Load(Input("x") + Input("unused") + Def("y", "IsNan", {"x"}) +
           Def("init", "NoOp") + Constant("stray", Floats(1, ""))));
  const Signature& signature = model.signatures()[0];
  ASSERT_EQ(signature.inputs.size(), 1);
  EXPECT_EQ(signature.inputs[0].name, "x");
  ASSERT_EQ(signature.outputs.size(), 1);
  EXPECT_EQ(signature.outputs[0].name, "y");
  EXPECT_EQ(signature.outputs[0].dtype, DType::kBool);
}

TEST(GraphDefTest, ALongChainInReverseOrderLoads) {
  constexpr int kLength = 20'001;
  std::string text;
  for (int i = kLength; i > 0; --i) {
    text += Def(absl::StrCat("n", i), "Neg", {absl::StrCat("n", i - 1)});
  }
  EXPECT_TRUE(Near(
      Fetch(text + Input("n0"), absl::StrCat("n", kLength), {Scalar("n0", 3)}),
      Tensor::Scalar(-3.F)));
}

// Function f0 negates, and each of the others calls the one before it twice.
std::string DoublingCalls(int levels) {
  std::string library = Function("f0", Def("n", "Neg", {"x"}), "n:y:0");
  for (int i = 1; i <= levels; ++i) {
    const std::string callee = absl::StrCat("f", i - 1);
    library += Function(absl::StrCat("f", i),
                        Def("a", callee, {"x"}) + Def("b", callee, {"a:y:0"}),
                        "b:y:0");
  }
  return absl::StrCat(Input("x"), Def("y", absl::StrCat("f", levels), {"x"}),
                      "library {", library, "}");
}

TEST(GraphDefTest, FunctionsAreInlinedUpToALimit) {
  EXPECT_TRUE(Near(Fetch(DoublingCalls(5), "y", {Scalar("x", 3)}),
                   Tensor::Scalar(3.F)));
  EXPECT_TRUE(
      FailsWith(Fetch(DoublingCalls(60), "y", {Scalar("x", 3)}), "limit"));
}

TEST(GraphDefTest, ARecursiveFunctionIsRefused) {
  const std::string text = Input("x") + Def("y", "f", {"x"}) + "library {" +
                           Function("f", Def("a", "f", {"x"}), "a:y:0") + "}";
  EXPECT_TRUE(FailsWith(Fetch(text, "y", {Scalar("x", 3)}), "recursive"));
}

TEST(GraphDefTest, AVariableWithNoValueIsNamed) {
  const std::string text =
      Def("weights", "VariableV2", {}, AttrText("dtype", "type: DT_FLOAT")) +
      Def("y", "Neg", {"weights"});
  EXPECT_TRUE(FailsWith(Fetch(text, "y"), "'weights' has never been given"));
}

}  // namespace
}  // namespace sluice

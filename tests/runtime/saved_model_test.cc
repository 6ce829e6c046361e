// The models come from tests/graph/import/tensorflow/export_fixtures.py.

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "graph/base/files.h"
#include "graph/core_ops.h"
#include "graph/import/tensorflow/import.h"
#include "graph/ops/state/variable.h"
#include "sluice/sluice.h"
#include "tests/support/tensors.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;

constexpr char kVersion1[] = "tests/graph/import/tensorflow/fixtures/version_1";
constexpr char kVersion2[] = "tests/graph/import/tensorflow/fixtures/version_2";

template <typename T>
absl::StatusOr<Tensor> Call(const Model& model, const char* signature,
                            const T& x, const std::string& output) {
  ASSIGN_OR_RETURN(
      const std::vector<Tensor> results,
      model.Run({{"x", Tensor::Scalar(x)}}, {output}, {}, signature));
  return results[0];
}

TEST(SavedModelTest, ListsTheDefaultSignatureFirstAndHidesTheInitOp) {
  ASSERT_OK_AND_ASSIGN(const Model model, Engine().Load(kVersion2));
  std::vector<std::string> names;
  for (const Signature& one : model.signatures()) names.push_back(one.name);
  EXPECT_EQ(names, std::vector<std::string>(
                       {"serving_default", "add", "look_up", "peek"}));
}

TEST(SavedModelTest, ASignatureGivesItsMethodAndTheNamesOfItsTensors) {
  using Names = std::map<std::string, std::string>;
  ASSERT_OK_AND_ASSIGN(const Model model, Engine().Load(kVersion1));
  const Signature& signature = model.signatures()[0];
  EXPECT_EQ(signature.method, "tensorflow/serving/predict");
  EXPECT_EQ(signature.input_tensors, Names({{"x", "column:0"}}));
  EXPECT_EQ(signature.output_tensors, Names({{"y", "mul:0"}}));
}

TEST(SavedModelTest, JoinsAVariableFromSeveralShards) {
  ASSERT_OK_AND_ASSIGN(const Model model, Engine().Load(kVersion2));
  std::vector<float> row(200);
  for (int i = 0; i < 3; ++i) {
    std::iota(row.begin(), row.end(), 200 * i);
    EXPECT_TRUE(Near(Call(model, "", i, "row"), Make<float>({200}, row)));
  }
  EXPECT_TRUE(
      Near(Call(model, "", 2, "label"), Tensor::Scalar<std::string>("yes")));
}

TEST(SavedModelTest, FillsTablesFromAssetsAndFromTheCheckpoint) {
  ASSERT_OK_AND_ASSIGN(const Model model, Engine().Load(kVersion2));
  const std::string pear = "pear";
  EXPECT_TRUE(
      Near(Call(model, "look_up", pear, "id"), Tensor::Scalar<int64_t>(1)));
  EXPECT_TRUE(
      Near(Call(model, "look_up", pear, "price"), Tensor::Scalar(2.5F)));
}

TEST(SavedModelTest, UnwrittenVariablesAreConstantsThatExtractsShare) {
  ASSERT_OK_AND_ASSIGN(const auto source,
                       tensorflow::ImportSavedModel(kVersion2, {}));
  std::vector<const void*> matrices;
  for (int i = 0; i < 2; ++i) {
    ASSERT_OK_AND_ASSIGN(const Extraction extraction,
                         source->Extract({"serving_default", {"x"}, {"row"}}));
    for (const Node& node : extraction.graph.nodes) {
      EXPECT_NE(node.op, &ops::kReadVariable);
      if (node.op != &ops::kConst && node.op != &ops::kLiteral) continue;
      const Tensor& value = node.attrs.As<ops::ConstAttrs>().value;
      if (value.size() == 600) matrices.push_back(value.data());
    }
  }
  ASSERT_EQ(matrices.size(), 2);
  EXPECT_EQ(matrices[0], matrices[1]);
}

TEST(SavedModelTest, ConcurrentUpdatesAreAllKeptAndSeenByOtherSignatures) {
  const Engine engine;
  ASSERT_OK_AND_ASSIGN(const Model model, engine.Load(kVersion2));
  const auto count = [](const Model& of) {
    return Call<int64_t>(of, "peek", 0, "count");
  };
  EXPECT_TRUE(Near(count(model), Tensor::Scalar<int64_t>(10)));
  std::vector<std::thread> callers(4);
  for (std::thread& caller : callers) {
    caller = std::thread([&] {
      for (int i = 0; i < 500; ++i) {
        ASSERT_OK(Call<int64_t>(model, "add", 1, "count").status());
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_TRUE(Near(count(model), Tensor::Scalar<int64_t>(2010)));

  ASSERT_OK_AND_ASSIGN(const Model fresh, engine.Load(kVersion2));
  EXPECT_TRUE(Near(count(fresh), Tensor::Scalar<int64_t>(10)));
}

TEST(SavedModelTest, TagsChooseTheGraph) {
  const Engine engine;
  ASSERT_OK_AND_ASSIGN(const Model serve, engine.Load(kVersion1));
  EXPECT_TRUE(Near(Call(serve, "", 100, "y"), Make<float>({2}, {100, 240})));
  ASSERT_OK_AND_ASSIGN(const Model gpu,
                       engine.Load(kVersion1, {.tags = {"gpu", "serve"}}));
  EXPECT_TRUE(Near(Call(gpu, "", 1, "y"), Make<float>({2}, {-1, -141})));
  EXPECT_TRUE(FailsWith(engine.Load(kVersion1, {.tags = {"train"}}),
                        "there are {serve}"));
}

TEST(SavedModelTest, ErrorsUseTheSignaturesKeys) {
  ASSERT_OK_AND_ASSIGN(const Model model, Engine().Load(kVersion1));
  EXPECT_TRUE(FailsWith(model.Prepare({}, {"y"}), "input 'x' must be fed"));
  EXPECT_TRUE(FailsWith(model.Prepare({"x"}, {"yy"}), "'y'"));
}

TEST(SavedModelTest, AnInputMayBreakItsDeclaredShape) {
  ASSERT_OK_AND_ASSIGN(const Model model,
                       Engine().Load("tests/runtime/serving/models/column"));
  const auto run = [&](const Tensor& x,
                       const char* signature = "") -> absl::StatusOr<Tensor> {
    ASSIGN_OR_RETURN(const auto results,
                     model.Run({{"x", x}}, {}, {}, signature));
    return results[0];
  };
  for (const Shape& shape : {Shape{2}, Shape{1, 2}, Shape{1, 1, 2}}) {
    const Tensor x = Make<float>(shape, {1, 10});
    EXPECT_TRUE(Near(run(x), Make<float>(shape, {2, 30})));
    EXPECT_TRUE(Near(run(x, "rank"), Tensor::Scalar<int32_t>(x.rank())));
  }
  EXPECT_TRUE(Near(run(Make<float>({2, 1}, {1, 10})),
                   Make<float>({2, 2}, {2, 3, 20, 30})));

  const auto failure = run(Make<float>({3}, {1, 2, 3}));
  EXPECT_TRUE(FailsWith(failure, "must be float32[?,1], but is float32[3]"));
  EXPECT_TRUE(FailsWith(failure, "node 'y'"));
  EXPECT_TRUE(FailsWith(run(Make<int32_t>({2}, {1, 2})), "but is int32[2]"));
}

TEST(SavedModelTest, AnInputOfAnotherShapeSeesTheSameVariables) {
  ASSERT_OK_AND_ASSIGN(const Model model, Engine().Load(kVersion2));
  ASSERT_OK(Call<int64_t>(model, "add", 5, "count").status());
  ASSERT_OK_AND_ASSIGN(
      const auto counts,
      model.Run({{"x", Make<int64_t>({2}, {0, 1})}}, {}, {}, "peek"));
  EXPECT_TRUE(Near(counts[0], Make<int64_t>({2}, {15, 16})));
}

// A copy of a model to do damage to.
class DamagedModelTest : public testing::Test {
 protected:
  DamagedModelTest() {
    fs::create_directories(root_);
    fs::copy(kVersion2, folder_, fs::copy_options::recursive);
  }
  ~DamagedModelTest() override { fs::remove_all(root_); }

  absl::Status Load() const {
    ASSIGN_OR_RETURN(const Model model, Engine().Load(folder_));
    return Call<std::string>(model, "look_up", "pear", "id").status();
  }
  static void Write(const fs::path& file, const std::string& contents) {
    std::ofstream(file, std::ios::binary) << contents;
  }
  // Changes `from` to `to` in the one file of `folder` that holds it.
  fs::path Replace(const char* folder, const char* from, const char* to) const {
    for (const auto& file : fs::directory_iterator(folder_ / folder)) {
      std::string contents = ReadFile(file.path()).value_or("");
      if (absl::StrReplaceAll({{from, to}}, &contents) == 0) continue;
      Write(file, contents);
      return file;
    }
    ADD_FAILURE() << "no file holds " << from;
    return {};
  }

  const fs::path root_ =
      absl::StrCat(testing::TempDir(), "/sluice_saved_model_", getpid());
  const fs::path folder_ = root_ / "model";
};

TEST_F(DamagedModelTest, AChangedVariableFailsItsChecksum) {
  const fs::path shard = Replace("variables", "noyes", "nOyes");
  EXPECT_TRUE(FailsWith(Load(), shard.filename().string()));
  EXPECT_TRUE(FailsWith(Load(), "checksum"));
}

TEST_F(DamagedModelTest, AVariableThatNoSignatureReadsIsNotLoaded) {
  Replace("variables", "never read", "NEVER READ");
  ASSERT_OK(Load());
}

TEST_F(DamagedModelTest, AMissingOrTruncatedFileIsNamed) {
  const fs::path shard = Replace("variables", "noyes", "noyes");
  for (const fs::path& file : {shard, folder_ / "variables/variables.index",
                               folder_ / "saved_model.pb"}) {
    fs::resize_file(file, 3);
    EXPECT_TRUE(FailsWith(Load(), file.filename().string()));
    fs::remove(file);
    EXPECT_TRUE(FailsWith(Load(), file.filename().string()));
  }
}

TEST_F(DamagedModelTest, AMissingAssetIsNamed) {
  fs::remove(folder_ / "assets/words.txt");
  EXPECT_TRUE(FailsWith(Load(), "words.txt"));
}

TEST_F(DamagedModelTest, AChangedIndexIsRefusedOrHarmless) {
  const fs::path index = folder_ / "variables/variables.index";
  ASSERT_OK_AND_ASSIGN(const std::string original, ReadFile(index));
  int refused = 0;
  for (size_t i = 0; i < original.size(); i += 7) {
    std::string changed = original;
    changed[i] = static_cast<char>(~changed[i]);
    Write(index, changed);
    const auto source = tensorflow::ImportSavedModel(folder_, {});
    if (source.ok()) continue;  // padding, or the block of metadata
    EXPECT_TRUE(FailsWith(source, "variables.index")) << "byte " << i;
    ++refused;
  }
  EXPECT_GT(refused, (original.size() - 70) / 7);
}

TEST_F(DamagedModelTest, AnAssetsNameCannotLeaveTheFolder) {
  Write(root_ / "w.t", "pear\n");
  Replace(".", "words.txt", "../../w.t");
  EXPECT_TRUE(FailsWith(Load(), "outside the model's folder"));
}

TEST_F(DamagedModelTest, ALinkCannotLeaveTheFolder) {
  fs::rename(folder_ / "assets/words.txt", root_ / "words.txt");
  fs::create_symlink(root_ / "words.txt", folder_ / "assets/words.txt");
  EXPECT_TRUE(FailsWith(Load(), "outside the model's folder"));
}

TEST_F(DamagedModelTest, AllFilesMayBeLinksIntoOneFolderOfBlobs) {
  fs::create_directory(root_ / "blobs");
  const std::vector<fs::path> files(fs::recursive_directory_iterator(folder_),
                                    {});
  for (const fs::path& file : files) {
    if (fs::is_directory(file)) continue;
    const fs::path blob = root_ / "blobs" / ("of_" + file.filename().string());
    fs::rename(file, blob);
    fs::create_symlink(blob.lexically_relative(file.parent_path()), file);
  }
  ASSERT_OK(Load());

  fs::rename(root_ / "blobs/of_words.txt", root_ / "words.txt");
  fs::create_symlink(root_ / "words.txt", root_ / "blobs/of_words.txt");
  EXPECT_TRUE(FailsWith(Load(), "outside the model's folder"));
}

}  // namespace
}  // namespace sluice

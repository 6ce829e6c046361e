#include "graph/ops/text/example.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graph/ops/text/example.pb.h"
#include "kernels/text/support.h"

namespace sluice {
namespace {

// One feature's values in all records so far, or in all steps.
class Column {
 public:
  // `bytes` is the next record's serialized Feature, if it has one.
  absl::Status Add(DType dtype, const std::string* bytes,
                   example::Feature& feature) {
    feature.Clear();
    if (bytes != nullptr && !feature.ParseFromString(*bytes)) {
      return Invalid("it is corrupt");
    }
    const DType given = feature.has_strings()    ? DType::kString
                        : feature.has_floats()   ? DType::kFloat32
                        : feature.has_integers() ? DType::kInt64
                                                 : DType::kUnknown;
    if (given != dtype && given != DType::kUnknown) {
      return Invalid("expected ", NameOf(dtype), ", but got ", NameOf(given));
    }
    if (given == DType::kString) Append(feature.strings().value(), strings_);
    if (given == DType::kFloat32) Append(feature.floats().value(), floats_);
    if (given == DType::kInt64) Append(feature.integers().value(), integers_);
    splits_.push_back(strings_.size() + floats_.size() + integers_.size());
    present_.push_back(given != DType::kUnknown);
    return absl::OkStatus();
  }

  absl::Status WriteRagged(const KernelContext& c, int output,
                           DType dtype) const {
    RETURN_IF_ERROR(c.SetOutput(output, Values(dtype)));
    return SetIntegers(c, output + 1, DType::kInt64, splits_);
  }

  absl::Status WriteDense(const KernelContext& c, int output,
                          const TensorInfo& type,
                          const Tensor& fallback) const {
    const bool open = type.size() < 0;
    const int64_t step =
        NumElements(absl::MakeConstSpan(type.shape()).subspan(open));
    int64_t width = open ? 0 : step;
    for (size_t r = 0; r < present_.size(); ++r) {
      const int64_t count = splits_[r + 1] - splits_[r];
      if (open ? count % step != 0 : present_[r] && count != step) {
        return Invalid("record ", r, " has ", count,
                       " values, which do not fit ", type.ToString());
      }
      if (!present_[r] && fallback.size() == 0 && step > 0) {
        return Invalid("it is required, but missing from record ", r);
      }
      width = std::max(width, count);
    }
    Shape shape = c.input(0).shape();
    for (const int64_t dim : type.shape()) {
      shape.push_back(dim < 0 ? width / step : dim);
    }
    RETURN_IF_ERROR(c.AllocateOutput(output, type.dtype, shape));
    if (fallback.size() > 0) Repeat(fallback, c.output(output));
    const Tensor values = Values(type.dtype);
    for (size_t r = 0; r < present_.size(); ++r) {
      CopyRange(values, splits_[r], c.output(output), r * width,
                splits_[r + 1] - splits_[r]);
    }
    return absl::OkStatus();
  }

  // Writes the values, and the splits two outputs later.
  absl::Status WriteSteps(const KernelContext& c, int output,
                          const TensorInfo& type) const {
    Tensor values = Values(type.dtype);
    if (type.ranked) {
      for (int64_t step = 0; step < rows(); ++step) {
        const int64_t count = splits_[step + 1] - splits_[step];
        if (count != type.size()) {
          return Invalid("a step has ", count, " values, which do not fit ",
                         type.ToString());
        }
      }
      Shape shape = type.shape();
      shape.insert(shape.begin(), rows());
      ASSIGN_OR_RETURN(values, values.Reshaped(shape));
    }
    RETURN_IF_ERROR(c.SetOutput(output, values));
    return SetIntegers(c, output + 2, DType::kInt64, splits_);
  }

  int64_t rows() const { return std::ssize(present_); }

 private:
  static void Append(const auto& from, auto& to) {
    to.insert(to.end(), from.begin(), from.end());
  }

  Tensor Values(DType dtype) const {
    const Shape shape = {splits_.back()};
    if (dtype == DType::kString) return Tensor::View(strings_.data(), shape);
    if (dtype == DType::kFloat32) return Tensor::View(floats_.data(), shape);
    return Tensor::View(integers_.data(), shape);
  }

  std::vector<std::string> strings_;
  std::vector<float> floats_;
  std::vector<int64_t> integers_;
  std::vector<int64_t> splits_ = {0};
  std::vector<bool> present_;
};

class ExampleParser {
 public:
  explicit ExampleParser(std::vector<ops::ExampleFeature> features)
      : features_(std::move(features)) {
    for (const ops::ExampleFeature& feature : features_) {
      key_of_feature_.push_back(
          keys_.try_emplace(feature.key, keys_.size()).first->second);
    }
  }

  absl::Status Run(const KernelContext& c) const {
    std::vector<Column> columns(features_.size());
    example::Feature feature;  // reused, so that its memory is
    RETURN_IF_ERROR(Read(c, &example::Example::features,
                         [&](size_t f, const std::string* bytes) {
                           return columns[f].Add(features_[f].type.dtype, bytes,
                                                 feature);
                         }));
    int input = 1;
    int output = 0;
    for (size_t f = 0; f < features_.size(); ++f) {
      const TensorInfo& type = features_[f].type;
      RETURN_IF_ERROR(About(
          f, type.ranked
                 ? columns[f].WriteDense(c, output, type, c.input(input++))
                 : columns[f].WriteRagged(c, output, type.dtype)));
      output += type.ranked ? 1 : 2;
    }
    return absl::OkStatus();
  }

  absl::Status RunOnLists(const KernelContext& c) const {
    std::vector<Column> columns(features_.size());
    std::vector<std::vector<int64_t>> splits(features_.size(), {0});
    example::FeatureList list;
    example::Feature feature;
    const auto add = [&](size_t f, const std::string* bytes) -> absl::Status {
      if (bytes == nullptr && !c.input(1).data<bool>()[f]) {
        return Invalid("it is required, but missing from record ",
                       splits[f].size() - 1);
      }
      list.Clear();
      if (bytes != nullptr && !list.ParseFromString(*bytes)) {
        return Invalid("it is corrupt");
      }
      for (const std::string& step : list.step()) {
        RETURN_IF_ERROR(
            columns[f].Add(features_[f].type.dtype, &step, feature));
      }
      splits[f].push_back(columns[f].rows());
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(Read(c, &example::Sequences::lists, add));
    for (int f = 0; f < features_.size(); ++f) {
      RETURN_IF_ERROR(
          About(f, columns[f].WriteSteps(c, 3 * f, features_[f].type)));
      RETURN_IF_ERROR(SetIntegers(c, 3 * f + 1, DType::kInt64, splits[f]));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status About(size_t feature, const absl::Status& status) const {
    if (status.ok()) return status;
    return WithContext(status, "feature " + Quoted(features_[feature].key));
  }

  // Calls add(feature, its bytes or null) for each feature of each record.
  template <typename Record>
  absl::Status Read(
      const KernelContext& c,
      const example::Example::Features& (Record::*entries)() const,
      absl::FunctionRef<absl::Status(size_t, const std::string*)> add) const {
    Record record;
    std::vector<const std::string*> found;
    Pacer pacer(c);
    for (int64_t r = 0; r < c.input(0).size(); ++r) {
      pacer.Spend(StringNs(c.input(0).data<std::string>()[r]) +
                  20 * std::ssize(features_));
      if (!record.ParseFromString(c.input(0).data<std::string>()[r])) {
        return Invalid("record ", r, " is not a serialized Example");
      }
      found.assign(keys_.size(), nullptr);
      for (const auto& entry : (record.*entries)().entry()) {
        const auto key = keys_.find(entry.key());
        if (key != keys_.end()) found[key->second] = &entry.feature();
      }
      for (size_t f = 0; f < features_.size(); ++f) {
        RETURN_IF_ERROR(About(f, add(f, found[key_of_feature_[f]])));
      }
    }
    return absl::OkStatus();
  }

  std::vector<ops::ExampleFeature> features_;
  // Numbers the distinct keys: two features may read one.
  absl::flat_hash_map<std::string, size_t> keys_;
  std::vector<size_t> key_of_feature_;
};

absl::StatusOr<Kernel> PrepareParseExample(const PrepareContext& p) {
  const auto& features = p.attrs<ops::ParseExampleAttrs>().features;
  return Kernel{.run = [parser = std::make_shared<ExampleParser>(features)](
                           const KernelContext& c) { return parser->Run(c); }};
}

absl::StatusOr<Kernel> PrepareParseFeatureLists(const PrepareContext& p) {
  const auto& features = p.attrs<ops::ParseFeatureListsAttrs>().features;
  return Kernel{
      .run = [parser = std::make_shared<ExampleParser>(features)](
                 const KernelContext& c) { return parser->RunOnLists(c); }};
}

}  // namespace

void AddTextExampleKernels(KernelRegistry& registry) {
  registry.Add(ops::kParseExample, PrepareParseExample);
  registry.Add(ops::kParseFeatureLists, PrepareParseFeatureLists);
}

}  // namespace sluice

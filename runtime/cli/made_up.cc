#include "runtime/cli/made_up.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "graph/base/status.h"
#include "graph/import/model_source.h"
#include "graph/tensor/tensor_util.h"
#include "runtime/cli/text.h"
#include "runtime/signatures.h"

namespace sluice::cli {
namespace {

using Sizes = std::map<std::string, int64_t>;  // by a dimension's name

// Exporters name a dimension after the sum that it is: "past + new", "past +
// 1".
struct Sum {
  explicit Sum(const std::string& dim_name) {
    for (absl::string_view term :
         absl::StrSplit(dim_name, '+', absl::SkipWhitespace())) {
      if (uint32_t number = 0; absl::SimpleAtoi(term, &number)) {
        constant += number;
      } else {
        names.emplace_back(absl::StripAsciiWhitespace(term));
      }
    }
  }

  std::vector<std::string> names;
  int64_t constant = 0;
};

int64_t SizeOf(const std::string& dim_name, const Sizes& sizes) {
  if (sizes.contains(dim_name)) return sizes.at(dim_name);
  const Sum sum(dim_name);
  if (sum.names.empty()) return 1;
  int64_t size = sum.constant;
  for (const std::string& name : sum.names) {
    size += sizes.contains(name) ? sizes.at(name) : 1;
  }
  return size;
}

absl::Status CheckDims(const Flags& flags, const Signature& signature) {
  std::set<std::string> known;
  for (const TensorSpec& spec : signature.inputs) {
    for (const std::string& name : spec.dim_names) {
      const Sum sum(name);
      known.insert(sum.names.begin(), sum.names.end());
      if (!name.empty()) known.insert(name);
    }
  }
  for (const auto& [name, size] : flags.dims) {
    if (known.contains(name)) continue;
    return Invalid("no input has a dimension named '", name, "'; ",
                   known.empty() ? "the model names none, so use --shape"
                                 : "the model has ",
                   Printable(absl::StrJoin(known, ", ")));
  }
  return absl::OkStatus();
}

bool Fits(const Shape& shape, const TensorSpec& spec) {
  const auto fits = [](int64_t size, int64_t declared) {
    return declared < 0 || size == declared;
  };
  return !spec.shape || std::ranges::equal(shape, *spec.shape, fits);
}

// The shapes that --input and --shape give, by the signature's names.
absl::StatusOr<std::map<std::string, Shape>> GivenShapes(const Flags& flags,
                                                         const Call& call) {
  std::map<std::string, Shape> shapes;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (const TensorSpec* spec = call.FindInput(call.input_names[i])) {
      shapes[spec->name] = call.inputs[i].shape();
    }
  }
  for (const auto& [name, dims] : flags.shapes) {
    const TensorSpec* spec = call.FindInput(name);
    if (!spec)
      return UnknownName("input", name, NamesOf(call.signature.inputs));
    const Shape shape(dims.begin(), dims.end());
    if (!Fits(shape, *spec)) {
      return Invalid("input '", name, "' is ", DeclaredType(*spec),
                     ", which --shape ", ShapeString(shape), " does not fit");
    }
    if (!shapes.emplace(spec->name, shape).second) {
      return Invalid("input '", name, "' is given twice; drop its --shape");
    }
  }
  return shapes;
}

// What --dim says and, for the other names, the first given shape. Given shapes
// may disagree, since files use one name for unrelated dimensions.
absl::StatusOr<Sizes> NamedSizes(const Flags& flags, const Signature& signature,
                                 const std::map<std::string, Shape>& given) {
  Sizes sizes = flags.dims;
  for (const TensorSpec& spec : signature.inputs) {
    const auto shape = given.find(spec.name);
    if (shape == given.end() || !Fits(shape->second, spec)) continue;
    for (size_t axis = 0; axis < spec.dim_names.size(); ++axis) {
      const std::string& name = spec.dim_names[axis];
      if (name.empty()) continue;
      const int64_t size =
          sizes.emplace(name, shape->second[axis]).first->second;
      if (flags.dims.contains(name) && size != shape->second[axis]) {
        return Invalid("--dim ", name, "=", size, " contradicts the shape ",
                       ShapeString(shape->second), " of input '", spec.name,
                       "', which is ", DeclaredType(spec));
      }
    }
  }
  return sizes;
}

Shape ShapeFrom(const Sizes& sizes, const TensorSpec& spec) {
  Shape shape = spec.shape.value_or(Shape());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] >= 0) continue;
    shape[axis] =
        spec.dim_names.empty() ? 1 : SizeOf(spec.dim_names[axis], sizes);
  }
  return shape;
}

// "float32[batch=1,3]".
std::string SizedType(const TensorSpec& spec) {
  std::vector<std::string> dims;
  for (size_t axis = 0; axis < spec.shape->size(); ++axis) {
    const bool named = !spec.dim_names.empty() && !spec.dim_names[axis].empty();
    dims.push_back(absl::StrCat(named ? spec.dim_names[axis] + "=" : "",
                                (*spec.shape)[axis]));
  }
  return absl::StrCat(NameOf(spec.dtype), "[", absl::StrJoin(dims, ","), "]");
}

// A long run of one type, such as a decoder's caches, takes one line.
std::string Describe(absl::Span<const TensorSpec> specs) {
  constexpr size_t kLongRun = 5;
  std::string lines;
  while (!specs.empty()) {
    const std::string type = SizedType(specs[0]);
    size_t run = 1;
    while (run < specs.size() && SizedType(specs[run]) == type) ++run;
    if (run < kLongRun) run = 1;
    const std::string others =
        run > 1 ? absl::StrCat(" and the next ", run - 1) : "";
    absl::StrAppend(&lines, "made up     ", Printable(specs[0].name), others,
                    ": ", Printable(type), "\n");
    specs.remove_prefix(run);
  }
  return lines;
}

}  // namespace

absl::StatusOr<std::string> MakeUpInputs(const Flags& flags, Call& call) {
  RETURN_IF_ERROR(CheckDims(flags, call.signature));
  ASSIGN_OR_RETURN(const auto given, GivenShapes(flags, call));
  ASSIGN_OR_RETURN(const Sizes sizes, NamedSizes(flags, call.signature, given));

  std::vector<TensorSpec> made_up;
  for (TensorSpec spec : call.signature.inputs) {
    const bool shaped = given.contains(spec.name);
    if (call.Feeds(spec) || (spec.optional && !shaped)) continue;
    spec.shape = shaped ? given.at(spec.name) : ShapeFrom(sizes, spec);
    // Prepare reports these, if they are needed.
    if (spec.dtype == DType::kUnknown || spec.dtype == DType::kObject) continue;
    absl::StatusOr<Tensor> input = MakeUpInput(spec);
    RETURN_IF_ERROR(WithContext(input.status(), "input '" + spec.name + "'"));
    call.input_names.push_back(spec.name);
    call.inputs.push_back(*std::move(input));
    made_up.push_back(std::move(spec));
  }
  return Describe(made_up);
}

}  // namespace sluice::cli

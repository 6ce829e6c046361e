#include "graph/import/lowering_context.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {
namespace {

// A node that refuses the dtypes of its inputs gives results without a dtype,
// and so do those after it. This finds that refusal, behind one of the `inputs`
// of the op being lowered, or else among the latest nodes, which are its own.
absl::Status WhyUntyped(const Builder& builder, const Outputs& inputs) {
  const Graph& graph = builder.graph();
  const auto untyped = [&](Output output) {
    return output.valid() && builder.dtype(output) == DType::kUnknown;
  };
  const auto given = std::ranges::find_if(inputs, untyped);
  NodeId id = given != inputs.end() ? given->node : graph.size() - 1;
  while (id >= 0 && (graph[id].outputs.empty() || !untyped({id, 0}))) --id;
  while (id >= 0) {
    const Node& node = graph[id];
    const auto earlier = std::ranges::find_if(node.inputs, untyped);
    if (earlier != node.inputs.end() && earlier->node < id) {
      id = earlier->node;
      continue;
    }
    std::vector<const TensorInfo*> infos;
    for (const Output input : node.inputs)
      infos.push_back(&builder.info(input));
    std::vector<TensorInfo> outputs(node.outputs.size());
    const absl::Status refusal =
        ApplyShapeRule(*node.op, node.attrs, infos, absl::MakeSpan(outputs));
    if (refusal.ok()) break;
    return given != inputs.end() ? WithContext(refusal, node.Describe())
                                 : refusal;
  }
  return Invalid("the dtype of an input is not known");
}

}  // namespace

Value Value::WithPort(int port) const {
  return node_->status().ok() ? node_->Wrap(output_.WithPort(port)) : *this;
}

const TensorInfo& Value::info() const { return node_->builder().info(output_); }

Value Value::Like(double number) const {
  return node_->Scalar(dtype(), number);
}

LoweringContext::LoweringContext(Builder& builder, Outputs inputs,
                                 std::vector<absl::string_view> attributes)
    : builder_(builder),
      inputs_(std::move(inputs)),
      input_read_(inputs_.size()),
      unread_attributes_(std::move(attributes)) {}

Output LoweringContext::PeekInput(int64_t i) const {
  return i >= 0 && i < num_inputs() ? inputs_[i] : Output();
}

Value LoweringContext::input(int64_t i) {
  IgnoreInput(i);
  if (has_input(i)) return Wrap(inputs_[i]);
  Note(Invalid("input ", i, " is missing"));
  return StandIn();
}

const Outputs& LoweringContext::inputs() {
  for (int i = 0; i < num_inputs(); ++i) inputs_[i] = input(i);
  return inputs_;
}

absl::StatusOr<Outputs> LoweringContext::InputRange(int64_t begin,
                                                    int64_t count) {
  if (begin < 0 || count < 0 || count > num_inputs() - begin) {
    return Invalid("its ", num_inputs(), " inputs do not fit its attributes");
  }
  Outputs range;
  for (int64_t i = 0; i < count; ++i) range.push_back(input(begin + i));
  return range;
}

void LoweringContext::NoteMissing(absl::string_view attribute) {
  Note(Invalid("attribute '", attribute, "' is missing"));
}

void LoweringContext::NoteWrongType(absl::string_view attribute) {
  Note(Invalid("attribute '", attribute, "' is of the wrong type"));
}

std::optional<AttributeView> LoweringContext::Read(absl::string_view name,
                                                   bool required) {
  Ignore({name});
  const std::optional<AttributeView> view = FindAttribute(name);
  if (!view && required) NoteMissing(name);
  return view;
}

template <typename T>
const T* LoweringContext::Single(absl::string_view name, Field<T> field,
                                 bool required) {
  const std::optional<AttributeView> view = Read(name, required);
  if (!view) return nullptr;
  const T* single = (*view.*field).single;
  if (single == nullptr) NoteWrongType(name);
  return single;
}

template <typename T>
absl::Span<const T> LoweringContext::List(absl::string_view name,
                                          Field<T> field, bool required) {
  const std::optional<AttributeView> view = Read(name, required);
  if (!view) return {};
  const std::optional<absl::Span<const T>> list = (*view.*field).list;
  if (!list) NoteWrongType(name);
  return list.value_or(absl::Span<const T>());
}

// A missing number is 1, which is safe to divide by.
int64_t LoweringContext::Int(absl::string_view name,
                             std::optional<int64_t> fallback) {
  const int64_t* value = Single(name, &AttributeView::ints, !fallback);
  return value ? *value : fallback.value_or(1);
}

bool LoweringContext::Bool(absl::string_view name,
                           std::optional<bool> fallback) {
  return Int(name, fallback) != 0;
}

float LoweringContext::Float(absl::string_view name,
                             std::optional<float> fallback) {
  const float* value = Single(name, &AttributeView::floats, !fallback);
  return value ? *value : fallback.value_or(1);
}

std::string LoweringContext::String(absl::string_view name,
                                    const char* fallback) {
  const auto* value = Single(name, &AttributeView::strings, !fallback);
  return value ? *value : fallback ? fallback : "";
}

absl::Span<const int64_t> LoweringContext::Ints(absl::string_view name) {
  return List(name, &AttributeView::ints, /*required=*/true);
}

absl::Span<const float> LoweringContext::Floats(absl::string_view name) {
  return List(name, &AttributeView::floats, /*required=*/true);
}

absl::Span<const std::string> LoweringContext::Strings(absl::string_view name) {
  return List(name, &AttributeView::strings, /*required=*/true);
}

absl::Span<const int64_t> LoweringContext::IntsOrNone(absl::string_view name) {
  return List(name, &AttributeView::ints, /*required=*/false);
}

absl::Span<const float> LoweringContext::FloatsOrNone(absl::string_view name) {
  return List(name, &AttributeView::floats, /*required=*/false);
}

absl::Span<const std::string> LoweringContext::StringsOrNone(
    absl::string_view name) {
  return List(name, &AttributeView::strings, /*required=*/false);
}

int LoweringContext::Choice(absl::string_view name,
                            absl::Span<const absl::string_view> choices) {
  const std::string value = String(name, "");
  const auto* choice = std::ranges::find(choices, absl::string_view(value));
  if (choice != choices.end()) return choice - choices.begin();
  if (!value.empty()) Note(Unsupported(name, " '", value, "'"));
  return 0;
}

void LoweringContext::Ignore(
    std::initializer_list<absl::string_view> attributes) {
  for (const absl::string_view name : attributes) {
    std::erase(unread_attributes_, name);
  }
}

void LoweringContext::IgnoreAllAttributes() { unread_attributes_.clear(); }

void LoweringContext::IgnoreInputs(int64_t begin, int64_t count) {
  for (int64_t i = std::max<int64_t>(begin, 0);
       i < num_inputs() && i - begin < count; ++i) {
    input_read_[i] = true;
  }
}

Value LoweringContext::StandIn() { return Literal(Tensor::Scalar(0.0F)); }

Value LoweringContext::Add(Operation operation, absl::Span<const Output> inputs,
                           absl::Span<const Output> controls) {
  const Op& op = *operation.op;
  if (inputs.size() < op.min_inputs || inputs.size() > op.max_inputs) {
    Note(Invalid("cannot take ", inputs.size(), " inputs"));
  }
  if (!status_.ok()) return StandIn();
  return Wrap(builder_.Add(std::move(operation), inputs, controls));
}

Value LoweringContext::Literal(const Tensor& value) {
  return Wrap(builder_.Literal(value));
}

Value LoweringContext::Scalar(DType dtype, double value) {
  if (IsPlain(dtype)) return Wrap(builder_.Scalar(dtype, value));
  if (!status_.ok()) return StandIn();
  Note(dtype == DType::kUnknown ? WhyUntyped(builder_, inputs_)
                                : Invalid("cannot compute on ", NameOf(dtype)));
  return StandIn();
}

Value LoweringContext::IntLiteral(int64_t value) {
  return Wrap(builder_.Int(value));
}

Value LoweringContext::IntsLiteral(absl::Span<const int64_t> values) {
  return Wrap(builder_.Ints(values));
}

absl::Status LoweringContext::Yield(Outputs outputs) {
  outputs_ = std::move(outputs);
  return status_;
}

absl::Status LoweringContext::YieldAll(Output output) {
  return Yield(builder_.AllOutputs(output));
}

absl::StatusOr<Outputs> LoweringContext::LowerWithInputs(
    Outputs inputs, absl::FunctionRef<absl::Status()> lower) {
  std::vector<bool> read(inputs.size());
  inputs_.swap(inputs);
  input_read_.swap(read);
  const absl::Status status = lower();
  inputs_.swap(inputs);
  input_read_.swap(read);
  RETURN_IF_ERROR(status);
  RETURN_IF_ERROR(builder_.status());
  return std::exchange(outputs_, {});
}

absl::Status LoweringContext::Verdict(const absl::Status& returned) const {
  // Whatever else went wrong may have come of a stand-in.
  RETURN_IF_ERROR(status_);
  RETURN_IF_ERROR(builder_.status());
  RETURN_IF_ERROR(returned);
  std::vector<std::string> unread;
  for (const absl::string_view name : unread_attributes_) {
    unread.push_back(absl::StrCat("attribute '", name, "'"));
  }
  for (int i = 0; i < num_inputs(); ++i) {
    if (has_input(i) && !input_read_[i]) {
      unread.push_back(absl::StrCat("input ", i));
    }
  }
  if (unread.empty()) return absl::OkStatus();
  return Unsupported(absl::StrJoin(unread, ", "));
}

}  // namespace sluice

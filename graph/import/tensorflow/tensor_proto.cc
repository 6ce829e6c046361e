#include "graph/import/tensorflow/tensor_proto.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>

#include "graph/base/limits.h"
#include "graph/base/status.h"
#include "graph/tensor/own_pages.h"
#include "graph/tensor/tensor_util.h"
#include "graph/weight.h"

namespace sluice::tensorflow {
namespace {

// A file may give fewer values than the shape holds: the last one then repeats,
// and none at all means zeros.
class StoredTensor final : public LazyTensor {
 public:
  StoredTensor(absl::StatusOr<Tensor> values, Shape shape)
      : values_(std::move(values)), shape_(std::move(shape)) {}

  absl::StatusOr<TensorInfo> Stored() const override {
    const std::scoped_lock lock(mutex_);
    RETURN_IF_ERROR(values_.status());
    if (!stored_.is_constant()) {
      ASSIGN_OR_RETURN(const Tensor whole,
                       values_->size() == NumElements(shape_)
                           ? values_->Reshaped(shape_)
                           : Expand());
      stored_ = StoredConstant(whole);
      if (values_->size() != 1) values_ = Tensor();
    }
    return stored_;
  }

  bool IsSplat(Tensor& value, Shape& shape) const override {
    const std::scoped_lock lock(mutex_);
    if (!values_.ok() || values_->size() != 1) return false;
    value = *values_;
    shape = shape_;
    return true;
  }

 private:
  absl::StatusOr<Tensor> Expand() const {
    const DType dtype = values_->dtype();
    ASSIGN_OR_RETURN(Tensor tensor, AllocateTensor(dtype, shape_));
    CopyElements(dtype, values_->data(), tensor.mutable_data(),
                 values_->size());
    const size_t width = DTypeSize(dtype);
    char* run = tensor.mutable_data<char>() + (values_->size() - 1) * width;
    const int64_t length = tensor.size() - values_->size() + 1;
    for (int64_t done = 1; done < length; done *= 2) {
      CopyElements(dtype, run, run + done * width,
                   std::min(done, length - done));
    }
    return tensor;
  }

  mutable absl::StatusOr<Tensor> values_;  // until they are stored
  const Shape shape_;
  mutable std::mutex mutex_;
  mutable TensorInfo stored_;
};

// A vector of `dtype` whose bytes are those of `values`, each cast to a Part.
template <typename Part, typename Values>
absl::StatusOr<Tensor> FromList(DType dtype, Values& values) {
  const int64_t parts = DTypeSize(dtype) / sizeof(Part);
  ASSIGN_OR_RETURN(Tensor tensor,
                   AllocateTensor(dtype, {values.size() / parts}));
  for (int i = 0; i < tensor.size() * parts; ++i) {
    tensor.mutable_data<Part>()[i] = static_cast<Part>(std::move(values[i]));
  }
  return tensor;
}

absl::StatusOr<Tensor> ListedValues(DType dtype, proto::Tensor& tensor) {
  switch (dtype) {
    case DType::kBool:
      return FromList<bool>(dtype, tensor.bool_val());
    case DType::kInt8:
    case DType::kUint8:
      return FromList<uint8_t>(dtype, tensor.int_val());
    case DType::kInt16:
    case DType::kUint16:
      return FromList<uint16_t>(dtype, tensor.int_val());
    case DType::kInt32:
      return FromList<int32_t>(dtype, tensor.int_val());
    case DType::kInt64:
      return FromList<int64_t>(dtype, tensor.int64_val());
    case DType::kUint32:
      return FromList<uint32_t>(dtype, tensor.uint32_val());
    case DType::kUint64:
      return FromList<uint64_t>(dtype, tensor.uint64_val());
    case DType::kFloat16:
    case DType::kBFloat16:
      return FromList<uint16_t>(dtype, tensor.half_val());
    case DType::kFloat32:
      return FromList<float>(dtype, tensor.float_val());
    case DType::kFloat64:
      return FromList<double>(dtype, tensor.double_val());
    case DType::kComplex64:
      return FromList<float>(dtype, tensor.scomplex_val());
    case DType::kComplex128:
      return FromList<double>(dtype, tensor.dcomplex_val());
    default:
      return FromList<std::string>(dtype, *tensor.mutable_string_val());
  }
}

// Strings as content: every length as a varint, and then every string.
absl::StatusOr<Tensor> SplitStrings(absl::string_view content, int64_t count) {
  if (count > content.size()) return Invalid("its strings are cut short");
  ASSIGN_OR_RETURN(Tensor tensor, AllocateTensor(DType::kString, {count}));
  google::protobuf::io::CodedInputStream stream(
      reinterpret_cast<const uint8_t*>(content.data()),
      static_cast<int>(content.size()));
  std::vector<int> lengths(count);
  bool whole = true;
  for (int& length : lengths) whole &= stream.ReadVarintSizeAsInt(&length);
  for (int64_t i = 0; whole && i < count; ++i) {
    whole =
        stream.ReadString(tensor.mutable_data<std::string>() + i, lengths[i]);
  }
  if (!whole) return Invalid("its strings are cut short");
  return tensor;
}

absl::StatusOr<Tensor> Values(proto::Tensor& tensor, const TensorInfo& type) {
  const DType dtype = ConvertType(tensor.dtype());
  if (!IsPlain(dtype) && dtype != DType::kString) {
    return Unsupported("dtype ", TypeName(tensor.dtype()));
  }
  if (!type.ranked) return Invalid("its rank is unknown or above ", kMaxRank);
  ASSIGN_OR_RETURN(const size_t bytes, CheckedBytes(dtype, type.shape()));
  const int64_t size = NumElements(type.shape());
  if (size == 0) return AllocateTensor(dtype, {0});

  std::string& content = *tensor.mutable_tensor_content();
  if (!content.empty()) {
    if (dtype == DType::kString) return SplitStrings(content, size);
    if (content.size() != bytes) {
      return Invalid(type.As(dtype).ToString(), " takes ", bytes,
                     " bytes, not ", content.size());
    }
    ASSIGN_OR_RETURN(Tensor values, MoveToOwnPages(content, dtype, {size}));
    NormalizeBools(values);
    return values;
  }
  ASSIGN_OR_RETURN(Tensor values, ListedValues(dtype, tensor));
  if (values.size() > size) {
    return Invalid(type.As(dtype).ToString(), " cannot hold ", values.size(),
                   " values");
  }
  if (values.size() == 0) return Tensor::Zeros(dtype, {1});
  return values;
}

}  // namespace

DType ConvertType(int type) {
  constexpr int kReference = 100;
  switch (type > kReference ? type - kReference : type) {
    case proto::DT_BOOL:
      return DType::kBool;
    case proto::DT_INT8:
    case proto::DT_QINT8:
      return DType::kInt8;
    case proto::DT_INT16:
    case proto::DT_QINT16:
      return DType::kInt16;
    case proto::DT_INT32:
    case proto::DT_QINT32:
      return DType::kInt32;
    case proto::DT_INT64:
      return DType::kInt64;
    case proto::DT_UINT8:
    case proto::DT_QUINT8:
      return DType::kUint8;
    case proto::DT_UINT16:
    case proto::DT_QUINT16:
      return DType::kUint16;
    case proto::DT_UINT32:
      return DType::kUint32;
    case proto::DT_UINT64:
      return DType::kUint64;
    case proto::DT_HALF:
      return DType::kFloat16;
    case proto::DT_BFLOAT16:
      return DType::kBFloat16;
    case proto::DT_FLOAT:
      return DType::kFloat32;
    case proto::DT_DOUBLE:
      return DType::kFloat64;
    case proto::DT_COMPLEX64:
      return DType::kComplex64;
    case proto::DT_COMPLEX128:
      return DType::kComplex128;
    case proto::DT_STRING:
      return DType::kString;
    case proto::DT_RESOURCE:
    case proto::DT_VARIANT:
      return DType::kObject;
    default:
      return DType::kUnknown;
  }
}

std::string TypeName(int number) {
  return proto::DataType_IsValid(number) ? proto::DataType_Name(number)
                                         : absl::StrCat("number ", number);
}

TensorInfo ConvertShape(const proto::TensorShape& shape) {
  if (shape.unknown_rank() || shape.dim_size() > kMaxRank) return {};
  Shape dims;
  for (const auto& dim : shape.dim()) {
    dims.push_back(std::max(dim.size(), kUnknownDim));
  }
  return TensorInfo::Of(DType::kUnknown, dims);
}

std::shared_ptr<const LazyTensor> ConvertTensor(proto::Tensor& tensor) {
  const TensorInfo type = ConvertShape(tensor.tensor_shape());
  return std::make_shared<StoredTensor>(Values(tensor, type), type.shape());
}

void NormalizeBools(Tensor& tensor) {
  if (tensor.dtype() != DType::kBool) return;
  for (uint8_t& byte :
       absl::MakeSpan(tensor.mutable_data<uint8_t>(), tensor.size())) {
    byte = byte != 0;
  }
}

}  // namespace sluice::tensorflow

#include "graph/import/tensorflow/saved_model/checkpoint.h"

#include <isa-l/crc.h>
#include <leveldb/env.h>
#include <leveldb/iterator.h>
#include <leveldb/options.h>
#include <leveldb/table.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <vector>

#include "absl/strings/str_format.h"
#include "google/protobuf/io/coded_stream.h"
#include "graph/base/files.h"
#include "graph/base/status.h"
#include "graph/import/tensorflow/saved_model/checkpoint_slices.h"
#include "graph/import/tensorflow/schema.pb.h"
#include "graph/import/tensorflow/tensor_proto.h"
#include "graph/tensor/own_pages.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::tensorflow {
namespace {

using google::protobuf::io::CodedInputStream;

constexpr size_t kFooterBytes = 48;

// The CRC-32C of some bytes followed by these, given theirs (0 for none).
uint32_t ExtendCrc32c(uint32_t crc, const void* data, size_t size) {
  constexpr size_t kMaxPiece = size_t{1} << 30;  // ISA-L's length is an int
  auto* bytes = static_cast<unsigned char*>(const_cast<void*>(data));
  for (size_t done = 0; done < size; done += kMaxPiece) {
    const int piece = static_cast<int>(std::min(size - done, kMaxPiece));
    crc = ~crc32_iscsi(bytes + done, piece, ~crc);
  }
  return crc;
}

// The form in which checkpoints store a CRC.
uint32_t MaskCrc32c(uint32_t crc) { return std::rotr(crc, 15) + 0xA282EAD8; }

CodedInputStream StreamOf(absl::string_view bytes) {
  const size_t size = std::min<size_t>(bytes.size(), INT32_MAX);
  return CodedInputStream(reinterpret_cast<const uint8_t*>(bytes.data()),
                          static_cast<int>(size));
}

class FileInMemory final : public leveldb::RandomAccessFile {
 public:
  explicit FileInMemory(absl::string_view bytes) : bytes_(bytes) {}

  leveldb::Status Read(uint64_t offset, size_t size, leveldb::Slice* result,
                       char* /*scratch*/) const override {
    if (offset > bytes_.size() || size > bytes_.size() - offset) {
      return leveldb::Status::Corruption("a block lies outside the file");
    }
    *result = {bytes_.data() + offset, size};
    return leveldb::Status::OK();
  }

 private:
  absl::string_view bytes_;
};

// LevelDB allocates whatever size the footer names, and no checksum covers it.
bool HasPlausibleFooter(absl::string_view table) {
  if (table.size() < kFooterBytes) return false;
  CodedInputStream footer = StreamOf(table.substr(table.size() - kFooterBytes));
  for (int i = 0; i < 4; ++i) {
    uint64_t number = 0;
    if (!footer.ReadVarint64(&number) || number > table.size()) return false;
  }
  return true;
}

// Strings are stored as their lengths, a checksum of those, and their bytes.
// Returns the CRC, in which each length counts as four bytes.
absl::StatusOr<uint32_t> DecodeStrings(absl::string_view bytes,
                                       Tensor& tensor) {
  CodedInputStream stream = StreamOf(bytes);
  std::vector<int> lengths(tensor.size());
  bool whole = true;
  for (int& length : lengths) whole &= stream.ReadVarintSizeAsInt(&length);
  bytes.remove_prefix(stream.CurrentPosition());
  whole &= stream.Skip(sizeof(uint32_t));
  for (size_t i = 0; whole && i < lengths.size(); ++i) {
    whole =
        stream.ReadString(tensor.mutable_data<std::string>() + i, lengths[i]);
  }
  if (!whole) return Invalid("the strings are cut short");
  const uint32_t crc =
      ExtendCrc32c(0, lengths.data(), lengths.size() * sizeof(int));
  return ExtendCrc32c(crc, bytes.data(), bytes.size());
}

// Fills `tensor` from a shard and returns the CRC.
absl::StatusOr<uint32_t> ReadElements(const std::string& path,
                                      const proto::BundleEntry& entry,
                                      Tensor& tensor) {
  if (tensor.dtype() == DType::kString) {
    std::string bytes(entry.size(), '\0');
    RETURN_IF_ERROR(
        ReadFileRange(path, entry.offset(), bytes.size(), bytes.data()));
    const absl::StatusOr<uint32_t> crc = DecodeStrings(bytes, tensor);
    return crc.ok() ? crc : WithContext(crc.status(), path);
  }
  RETURN_IF_ERROR(ReadFileRange(path, entry.offset(), tensor.bytes(),
                                tensor.mutable_data()));
  const uint32_t crc = ExtendCrc32c(0, tensor.data(), tensor.bytes());
  NormalizeBools(tensor);
  return crc;
}

Block BlockOf(const proto::BundleEntry::Slice& slice) {
  Block block;
  for (const auto& extent : slice.extent()) {
    block.starts.push_back(extent.start());
    block.lengths.push_back(extent.has_length() ? extent.length()
                                                : Block::kWhole);
  }
  return block;
}

}  // namespace

absl::StatusOr<Checkpoint> Checkpoint::Open(const std::string& folder) {
  Checkpoint checkpoint;
  checkpoint.folder_ = folder;
  ASSIGN_OR_RETURN(checkpoint.index_path_,
                   PathInside(folder, "variables/variables.index"));
  RETURN_IF_ERROR(checkpoint.ReadIndex());
  return checkpoint;
}

absl::Status Checkpoint::Damaged(absl::string_view why) const {
  return absl::DataLossError(absl::StrCat(index_path_, ": ", why));
}

absl::Status Checkpoint::ReadIndex() {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(index_path_));
  if (!HasPlausibleFooter(bytes)) return Damaged("damaged or incomplete");
  FileInMemory file(bytes);
  leveldb::Options options;
  options.paranoid_checks = true;
  leveldb::Table* opened = nullptr;
  const leveldb::Status status =
      leveldb::Table::Open(options, &file, bytes.size(), &opened);
  if (!status.ok()) return Damaged(status.ToString());
  const std::unique_ptr<leveldb::Table> table(opened);
  leveldb::ReadOptions verified;
  verified.verify_checksums = true;
  const std::unique_ptr<leveldb::Iterator> entry(table->NewIterator(verified));
  for (entry->SeekToFirst(); entry->Valid(); entry->Next()) {
    entries_[entry->key().ToString()] = entry->value().ToString();
  }
  if (!entry->status().ok()) return Damaged(entry->status().ToString());

  proto::BundleHeader header;
  if (!header.ParseFromString(entries_[""]) || header.num_shards() <= 0) {
    return Damaged("it has no header");
  }
  if (header.endianness() != 0) {
    return Unsupported(index_path_, ": the checkpoint is big-endian");
  }
  num_shards_ = header.num_shards();
  return absl::OkStatus();
}

absl::Status Checkpoint::FindEntry(const std::string& key,
                                   absl::string_view name,
                                   proto::BundleEntry& entry) const {
  const auto found = entries_.find(key);
  if (found == entries_.end()) {
    return Damaged(absl::StrCat("variable '", name, "' is missing"));
  }
  if (!entry.ParseFromString(found->second) ||
      ConvertShape(entry.shape()).size() < 0) {
    return Damaged(absl::StrCat("the entry of '", name, "' is damaged"));
  }
  const DType dtype = ConvertType(entry.dtype());
  if (!IsPlain(dtype) && dtype != DType::kString) {
    return Unsupported(index_path_, ": variable '", name, "' has dtype ",
                       TypeName(entry.dtype()));
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Checkpoint::ReadData(const proto::BundleEntry& entry,
                                            absl::string_view name) const {
  const DType dtype = ConvertType(entry.dtype());
  const TensorInfo type = ConvertShape(entry.shape());
  const bool fits = dtype == DType::kString
                        ? entry.size() >= type.size()
                        : entry.size() == type.size() * DTypeSize(dtype);
  if (!fits || entry.offset() < 0) {
    return Damaged(absl::StrCat("the size of '", name, "' is wrong"));
  }
  ASSIGN_OR_RETURN(
      const std::string path,
      PathInside(folder_,
                 absl::StrFormat("variables/variables.data-%05d-of-%05d",
                                 entry.shard_id(), num_shards_)));
  ASSIGN_OR_RETURN(const uint64_t available, FileSize(path));
  if (entry.size() > available || entry.offset() > available - entry.size()) {
    return absl::DataLossError(
        absl::StrCat(path, " is too short to hold variable '", name, "'"));
  }
  ASSIGN_OR_RETURN(Tensor tensor, AllocateOwnPages(dtype, type.shape()));
  ASSIGN_OR_RETURN(const uint32_t crc, ReadElements(path, entry, tensor));
  if (MaskCrc32c(crc) != entry.crc32c()) {
    return absl::DataLossError(
        absl::StrCat(path, ": variable '", name, "' fails its checksum"));
  }
  return tensor;
}

absl::StatusOr<Tensor> Checkpoint::Read(const std::string& name,
                                        absl::string_view slice) const {
  proto::BundleEntry whole;
  RETURN_IF_ERROR(FindEntry(name, name, whole));
  if (whole.slices().empty() && slice.empty()) return ReadData(whole, name);

  const auto damaged = [&](absl::string_view why) {
    return Damaged(absl::StrCat("variable '", name, "': ", why));
  };
  const Shape shape = ConvertShape(whole.shape()).shape();
  const absl::StatusOr<Block> wanted = ParseBlock(slice, shape);
  if (!wanted.ok()) return damaged(wanted.status().message());

  // The stored blocks that overlap the wanted one, with their keys.
  std::vector<std::pair<std::string, Block>> pieces;
  if (whole.slices().empty()) pieces.emplace_back(name, *ParseBlock("", shape));
  int64_t missing = whole.slices().empty() ? 0 : NumElements(wanted->lengths);
  for (const auto& stored : whole.slices()) {
    const absl::StatusOr<Block> block = ResolveBlock(BlockOf(stored), shape);
    if (!block.ok()) return damaged(block.status().message());
    const int64_t shared = NumElements(Overlap(*block, *wanted).lengths);
    if (shared == 0) continue;
    if ((missing -= shared) < 0) break;
    pieces.emplace_back(BlockKey(name, BlockOf(stored)), *block);
  }
  if (missing != 0) return damaged("its slices do not add up to it");

  Tensor result;
  const DType dtype = ConvertType(whole.dtype());
  if (pieces.empty()) return Tensor::Zeros(dtype, wanted->lengths);
  for (const auto& [key, block] : pieces) {
    proto::BundleEntry entry;
    RETURN_IF_ERROR(FindEntry(key, name, entry));
    ASSIGN_OR_RETURN(const Tensor piece, ReadData(entry, name));
    if (piece.dtype() != dtype || piece.shape() != block.lengths) {
      return damaged("a slice has the wrong dtype or shape");
    }
    if (block == *wanted) return piece;
    if (result.size() == 0) {
      ASSIGN_OR_RETURN(result, Tensor::Zeros(dtype, wanted->lengths));
    }
    CopyOverlap(piece, block, result, *wanted);
  }
  return result;
}

}  // namespace sluice::tensorflow

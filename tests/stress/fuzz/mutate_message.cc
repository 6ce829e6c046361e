#include "tests/stress/fuzz/mutate_message.h"

#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/types/span.h"
#include "tests/stress/dice.h"

namespace sluice::stress {
namespace {

using Field = google::protobuf::UnknownField;
using Fields = google::protobuf::UnknownFieldSet;

constexpr int kDeepest = 24;

int64_t Awkward(Dice& dice) {
  return dice.Percent(70)
             ? dice.Between(-3, 20)
             : dice.OneOf<int64_t>({0, -1, 1000, 65536, INT32_MAX, INT32_MIN,
                                    int64_t{1} << 32, INT64_MAX, INT64_MIN});
}

bool IsName(const std::string& bytes) {
  return std::ranges::all_of(bytes, absl::ascii_isprint);
}

// Often these are a tensor's elements, or packed numbers.
void MutateBytes(Dice& dice, std::string& bytes) {
  const size_t width = dice.OneOf({1, 4, 4, 8});
  if (bytes.size() < width || dice.Percent(10)) {
    bytes.resize(dice.Below(2 * std::ssize(bytes) + 9));
    return;
  }
  const int64_t value = Awkward(dice);
  const auto count = static_cast<int64_t>(bytes.size() / width);
  std::memcpy(&bytes[width * dice.Below(count)], &value, width);
}

// A name is replaced by one that the file has at the same depth and field
// number, which swaps ops, inputs and attributes for one another.
void CollectNames(const std::string& message, absl::Span<const int> path,
                  std::vector<std::string>& names) {
  if (path.empty()) return names.push_back(message);
  Fields fields;
  if (!fields.ParseFromString(message)) return;
  for (int i = 0; i < fields.field_count(); ++i) {
    const Field& field = fields.field(i);
    if (field.number() == path[0] &&
        field.type() == Field::TYPE_LENGTH_DELIMITED)
      CollectNames(field.length_delimited(), path.subspan(1), names);
  }
}

class Mutator {
 public:
  Mutator(const std::string& file, uint64_t seed) : file_(file), dice_(seed) {}

  bool Mutate(std::string& message) {
    Fields fields;
    if (path_.size() > kDeepest || !fields.ParseFromString(message) ||
        fields.empty()) {
      return false;
    }
    const int chosen = Choose(fields);
    Field& field = *fields.mutable_field(chosen);
    if (dice_.Percent(3)) {
      fields.DeleteSubrange(chosen, 1);
    } else if (dice_.Percent(3)) {
      fields.AddField(Field(field));
    } else if (field.type() == Field::TYPE_VARINT) {
      field.set_varint(Awkward(dice_));
    } else if (field.type() == Field::TYPE_FIXED32) {
      // 0, NaN, infinity, -1, the largest float and the smallest.
      field.set_fixed32(dice_.OneOf<uint32_t>(
          {0, 0x7fc00000, 0x7f800000, 0xbf800000, 0x7f7fffff, 1}));
    } else if (field.type() == Field::TYPE_LENGTH_DELIMITED) {
      path_.push_back(field.number());
      MutateInside(*field.mutable_length_delimited());
    }
    return fields.SerializeToString(&message);
  }

 private:
  // The longer of two, since there is more to change in it.
  int Choose(const Fields& fields) {
    const auto length = [&](int i) {
      const Field& field = fields.field(i);
      return field.type() == Field::TYPE_LENGTH_DELIMITED
                 ? field.length_delimited().size()
                 : 16;
    };
    const int a = dice_.Below(fields.field_count());
    const int b = dice_.Below(fields.field_count());
    return length(a) >= length(b) ? a : b;
  }

  void MutateInside(std::string& bytes) {
    if (IsName(bytes)) {
      std::vector<std::string> names = {bytes};
      CollectNames(file_, path_, names);
      bytes = dice_.From(names);
    } else if (!Mutate(bytes)) {
      MutateBytes(dice_, bytes);
    }
  }

  const std::string file_;
  Dice dice_;
  std::vector<int> path_;
};

}  // namespace

bool MutateMessage(std::string& message, uint64_t seed) {
  return Mutator(message, seed).Mutate(message);
}

}  // namespace sluice::stress

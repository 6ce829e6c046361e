#include "graph/ops/quantized/gguf.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "graph/attrs_box.h"
#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::ops {
namespace {

// Positions are in bytes from the start of the block.
struct Block {
  template <typename T>
  float Number(int at) const {
    T number;
    std::memcpy(&number, bytes + at, sizeof(T));
    return static_cast<float>(number);
  }
  float Half(int at) const { return Number<Float16>(at); }
  float Signed(int at) const { return Number<int8_t>(at); }

  // Code i of an array. Its bytes come in runs, and each run holds consecutive
  // codes first in its bytes' lowest `bits`, then in their next, and so on.
  int Code(int at, int bits, int run, int i) const {
    const int planes = 8 / bits;
    const int byte = bytes[at + i / (run * planes) * run + i % run];
    return byte >> (i / run % planes * bits) & ((1 << bits) - 1);
  }

  const uint8_t* bytes;
};

// `n` elements, each scale * code(i) - offset for i from `first` on.
template <typename Code>
void Scale(float scale, float offset, int first, int n, float* y, Code code) {
  for (int i = first; i < first + n; ++i) {
    y[i] = scale * static_cast<float>(code(i)) - offset;
  }
}

// The unevenly spaced levels of the "iq4" formats.
int Level(int code) {
  constexpr int8_t kLevels[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                1,    13,   25,  38,  53,  69,  89,  113};
  return kLevels[code];
}

// Twice the value of a float of a sign, two bits of exponent and one more.
int TwiceFloat4(int code) {
  const int exponent = code >> 1 & 3;
  const int size = exponent == 0 ? code & 1 : (2 + (code & 1)) << exponent >> 1;
  return code < 8 ? size : -size;
}

void DecodeQ10(Block b, float* y) {
  Scale(b.Half(0), 0, 0, 128, y,
        [&](int i) { return 2 * b.Code(2, 1, 1, i) - 1; });
}

void DecodeQ20(Block b, float* y) {
  Scale(b.Half(0), 0, 0, 64, y, [&](int i) { return b.Code(2, 2, 1, i) - 1; });
}

// Codes of four or five bits, that are either centred or have a minimum.
template <int kBits, bool kHasMinimum>
void DecodeSmall(Block b, float* y) {
  constexpr int kAt = kHasMinimum ? 4 : 2;
  Scale(b.Half(0), kHasMinimum ? -b.Half(2) : 0, 0, 32, y, [&](int i) {
    const int code =
        kBits == 4 ? b.Code(kAt, 4, 16, i)
                   : b.Code(kAt + 4, 4, 16, i) + 16 * b.Code(kAt, 1, 1, i);
    return kHasMinimum ? code : code - (1 << (kBits - 1));
  });
}

template <typename Factor, int kAt, int kElements>
void DecodeBytes(Block b, float* y) {
  Scale(b.Number<Factor>(0), 0, 0, kElements, y,
        [&](int i) { return b.Signed(kAt + i); });
}

// In the "k" formats each part of a block has a short scale of its own.

void DecodeQ2K(Block b, float* y) {
  for (int part = 0; part < 16; ++part) {
    Scale(b.Half(80) * b.Code(part, 4, 1, 0),
          b.Half(82) * b.Code(part, 4, 1, 1), 16 * part, 16, y,
          [&](int i) { return b.Code(16, 2, 32, i); });
  }
}

void DecodeQ3K(Block b, float* y) {
  for (int part = 0; part < 16; ++part) {
    const int scale = b.Code(96, 4, 8, part) + 16 * b.Code(104, 2, 4, part);
    Scale(b.Half(108) * (scale - 32), 0, 16 * part, 16, y, [&](int i) {
      return b.Code(32, 2, 32, i) + 4 * b.Code(0, 1, 32, i) - 4;
    });
  }
}

template <int kBits>
void DecodeQ4KOrQ5K(Block b, float* y) {
  // Eight scales and eight minima of six bits share twelve bytes.
  const auto six_bits = [&](int part, int which) {
    const int byte = b.bytes[4 + 4 * which + part % 4];
    return part < 4 ? byte & 63
                    : b.Code(8 + part, 4, 1, which) + 16 * (byte >> 6);
  };
  for (int part = 0; part < 8; ++part) {
    Scale(b.Half(0) * six_bits(part, 0), b.Half(2) * six_bits(part, 1),
          32 * part, 32, y, [&](int i) {
            return kBits == 4
                       ? b.Code(16, 4, 32, i)
                       : b.Code(48, 4, 32, i) + 16 * b.Code(16, 1, 32, i);
          });
  }
}

void DecodeQ6K(Block b, float* y) {
  for (int part = 0; part < 16; ++part) {
    Scale(b.Half(208) * b.Signed(192 + part), 0, 16 * part, 16, y, [&](int i) {
      return b.Code(0, 4, 64, i) + 16 * b.Code(128, 2, 32, i) - 32;
    });
  }
}

void DecodeIq4Nl(Block b, float* y) {
  Scale(b.Half(0), 0, 0, 32, y,
        [&](int i) { return Level(b.Code(2, 4, 16, i)); });
}

void DecodeIq4Xs(Block b, float* y) {
  for (int part = 0; part < 8; ++part) {
    const int scale = b.Code(4, 4, 1, part) + 16 * b.Code(2, 2, 1, part);
    Scale(b.Half(0) * (scale - 32), 0, 32 * part, 32, y,
          [&](int i) { return Level(b.Code(8, 4, 16, i)); });
  }
}

// A byte is a fraction of 256, and its codes are the digits of that in base 3.
void DecodeTq10(Block b, float* y) {
  const auto decode_run = [&](int at, int run, int digits) {
    constexpr int kPowers[] = {1, 3, 9, 27, 81};
    Scale(b.Half(52), 0, 0, run * digits, y + 5 * at, [&](int i) {
      return b.bytes[at + i % run] * kPowers[i / run] % 256 * 3 / 256 - 1;
    });
  };
  decode_run(0, 32, 5);
  decode_run(32, 16, 5);
  decode_run(48, 4, 4);
}

void DecodeTq20(Block b, float* y) {
  Scale(b.Half(64), 0, 0, 256, y,
        [&](int i) { return b.Code(0, 2, 32, i) - 1; });
}

// The scale is a power of two.
void DecodeMxFp4(Block b, float* y) {
  Scale(std::ldexp(0.5F, b.bytes[0] - 127), 0, 0, 32, y,
        [&](int i) { return TwiceFloat4(b.Code(1, 4, 16, i)); });
}

// A scale has four bits of exponent and three more. Its NaN counts as 0.
void DecodeNvFp4(Block b, float* y) {
  for (int part = 0; part < 4; ++part) {
    const int byte = b.bytes[part] == 127 ? 0 : b.bytes[part];
    const int exponent = byte >> 3 & 15;
    const float digits = exponent == 0 ? byte & 7 : 8 + (byte & 7);
    Scale(std::ldexp(digits / 2, std::max(exponent, 1) - 10), 0, 16 * part, 16,
          y, [&](int i) { return TwiceFloat4(b.Code(4, 4, 8, i)); });
  }
}

template <void (*kDecode)(Block, float*)>
constexpr GgufFormat Format(const char* name, int elements, int bytes) {
  return {name, elements, bytes,
          [](const uint8_t* block, float* y) { kDecode({block}, y); }};
}

constexpr GgufFormat kFormats[] = {
    Format<DecodeQ10>("q1_0", 128, 18),
    Format<DecodeQ20>("q2_0", 64, 18),
    Format<DecodeSmall<4, false>>("q4_0", 32, 18),
    Format<DecodeSmall<4, true>>("q4_1", 32, 20),
    Format<DecodeSmall<5, false>>("q5_0", 32, 22),
    Format<DecodeSmall<5, true>>("q5_1", 32, 24),
    Format<DecodeBytes<Float16, 2, 32>>("q8_0", 32, 34),
    Format<DecodeBytes<Float16, 4, 32>>("q8_1", 32, 36),
    Format<DecodeQ2K>("q2_k", 256, 84),
    Format<DecodeQ3K>("q3_k", 256, 110),
    Format<DecodeQ4KOrQ5K<4>>("q4_k", 256, 144),
    Format<DecodeQ4KOrQ5K<5>>("q5_k", 256, 176),
    Format<DecodeQ6K>("q6_k", 256, 210),
    Format<DecodeBytes<float, 4, 256>>("q8_k", 256, 292),
    Format<DecodeIq4Nl>("iq4_nl", 32, 18),
    Format<DecodeIq4Xs>("iq4_xs", 256, 136),
    Format<DecodeTq10>("tq1_0", 256, 54),
    Format<DecodeTq20>("tq2_0", 256, 66),
    Format<DecodeMxFp4>("mxfp4", 32, 17),
    Format<DecodeNvFp4>("nvfp4", 64, 36)};

absl::Status DecodeGgufRule(ShapeContext& c) {
  const auto& [format, shape] = c.attrs<DecodeGgufAttrs>();
  const TensorInfo& x = c.input(0);
  RETURN_IF_ERROR(ExpectDType(x, DType::kUint8, "the blocks"));
  RETURN_IF_ERROR(ExpectRank(x, 1, "the blocks"));
  if (format == nullptr) return Invalid("there is no format");
  RETURN_IF_ERROR(CheckedBytes(DType::kFloat32, shape).status());
  if (shape.empty() || shape.back() % format->elements != 0) {
    return Invalid("the rows of ", ShapeString(shape), " are no blocks of ",
                   format->elements);
  }
  const int64_t bytes = NumElements(shape) / format->elements * format->bytes;
  if (Differ(x.extent(0), bytes)) {
    return Invalid(ShapeString(shape), " takes ", bytes, " bytes in ",
                   format->name, ", not ", x.extent(0).ToString());
  }
  c.output() = TensorInfo::Of(DType::kFloat32, shape);
  return absl::OkStatus();
}

}  // namespace

const GgufFormat* GgufFormat::Find(absl::string_view name) {
  const auto* found = std::ranges::find_if(
      kFormats, [&](const GgufFormat& each) { return name == each.name; });
  return found == std::end(kFormats) ? nullptr : found;
}

const OpWith<DecodeGgufAttrs> kDecodeGguf = With<DecodeGgufAttrs>(
    {.name = "DecodeGguf", .rule = DecodeGgufRule, .traits = Op::kTotal});

}  // namespace sluice::ops

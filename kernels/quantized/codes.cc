#include "graph/ops/quantized/codes.h"

#include <algorithm>

#include "absl/numeric/int128.h"
#include "kernels/math/split.h"
#include "kernels/pacer.h"

namespace sluice {
namespace {

constexpr int64_t kCodeNs = 3;

// Bits leave in the order in which they came. It holds a number and a word.
class BitQueue {
 public:
  int size() const { return size_; }

  void Push(uint64_t value, int bits) {
    queue_ |= absl::uint128(value) << size_;
    size_ += bits;
  }
  // Zeros make up for the bits that it lacks.
  uint64_t Pop(int bits) {
    const uint64_t low = absl::Uint128Low64(queue_);
    queue_ >>= bits;
    size_ = std::max(size_ - bits, 0);
    return low & ((uint64_t{1} << bits) - 1);
  }

 private:
  absl::uint128 queue_ = 0;
  int size_ = 0;
};

// Converts the lines along the axis, one at a time.
struct Coder {
  template <typename Word>
  absl::Status Pack(const KernelContext& c, int64_t line, Pacer& pacer) const {
    constexpr int kWordBits = 8 * sizeof(Word);
    const uint8_t* from = c.input(0).data<uint8_t>() + codes.StartOf(line);
    Word* to = c.output().mutable_data<Word>() + words.StartOf(line);
    BitQueue queue;
    int64_t written = 0;
    for (int64_t first = 0; first < codes.length; first += group) {
      pacer.Spend(kCodeNs * group);
      const int64_t end = std::min(first + group, codes.length);
      uint64_t number = 0;
      for (int64_t i = end - 1; i >= first; --i) {
        const uint64_t code = from[i * codes.inner];
        if (code >= radix) {
          return Invalid("code ", code, " is not less than ", radix);
        }
        number = number * radix + code;
      }
      queue.Push(number, bits);
      while (queue.size() >= (end == codes.length ? 1 : kWordBits)) {
        to[written++ * words.inner] = static_cast<Word>(queue.Pop(kWordBits));
      }
    }
    return absl::OkStatus();
  }

  template <typename Word>
  absl::Status Unpack(const KernelContext& c, int64_t line,
                      Pacer& pacer) const {
    const Word* from = c.input(0).data<Word>() + words.StartOf(line);
    uint8_t* to = c.output().mutable_data<uint8_t>() + codes.StartOf(line);
    BitQueue queue;
    int64_t read = 0;
    for (int64_t first = 0; first < codes.length; first += group) {
      pacer.Spend(kCodeNs * group);
      while (queue.size() < bits) {
        queue.Push(from[read++ * words.inner], 8 * sizeof(Word));
      }
      uint64_t number = queue.Pop(bits);
      if (number >= numbers) {
        return Invalid(number, " is no group of ", group, " codes of radix ",
                       radix);
      }
      for (int64_t i = first; i < std::min(first + group, codes.length); ++i) {
        to[i * codes.inner] = static_cast<uint8_t>(number % radix);
        number /= radix;
      }
    }
    return absl::OkStatus();
  }

  AxisSplit codes;
  AxisSplit words;
  uint64_t radix;
  int64_t group;
  uint64_t numbers;
  int bits;
};

absl::StatusOr<Kernel> PrepareCodes(const PrepareContext& p) {
  if (p.output().size() == 0) return EmptyKernel();
  const auto& attrs = p.attrs<ops::CodesAttrs>();
  const bool packs = &p.op() == &ops::kPackCodes;
  const TensorInfo& codes = packs ? p.input(0) : p.output();
  const TensorInfo& words = packs ? p.output() : p.input(0);
  const Coder coder = {.codes = AxisSplit(codes.shape(), attrs.axis),
                       .words = AxisSplit(words.shape(), attrs.axis),
                       .radix = static_cast<uint64_t>(attrs.radix),
                       .group = attrs.group,
                       .numbers = attrs.Numbers(),
                       .bits = attrs.NumberBits()};
  const auto convert =
      words.dtype == DType::kUint8
          ? (packs ? &Coder::Pack<uint8_t> : &Coder::Unpack<uint8_t>)
          : (packs ? &Coder::Pack<uint32_t> : &Coder::Unpack<uint32_t>);
  const auto line_ns = static_cast<double>(kCodeNs * coder.codes.length);
  const auto run = [=](const KernelContext& c) {
    return c.ParallelFor(coder.codes.lines(), line_ns,
                         [&](int64_t begin, int64_t end) {
                           Pacer pacer(c);
                           for (int64_t line = begin; line < end; ++line) {
                             RETURN_IF_ERROR((coder.*convert)(c, line, pacer));
                           }
                           return absl::OkStatus();
                         });
  };
  return Kernel{.run = run,
                .cost_ns = static_cast<double>(kCodeNs * codes.size()),
                .splits = true};
}

}  // namespace

void AddQuantizedCodesKernels(KernelRegistry& registry) {
  registry.Add(ops::kPackCodes, PrepareCodes);
  registry.Add(ops::kUnpackCodes, PrepareCodes);
}

}  // namespace sluice

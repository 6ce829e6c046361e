// Hashes that must match, bit for bit, those that a model was trained with.

#include <farmhash.h>

#include <algorithm>
#include <bit>
#include <string>
#include <vector>

#include "graph/ops/sparse/sparse.h"
#include "graph/ops/text/text.h"
#include "kernels/text/support.h"

namespace sluice {
namespace {

constexpr uint64_t kMurmurMultiplier = 0xc6a4a7935bd1e995;

uint64_t ShiftMix(uint64_t x) { return x ^ x >> 47; }
uint64_t MurmurMix(uint64_t x) {
  return ShiftMix(x * kMurmurMultiplier) * kMurmurMultiplier;
}

// Removes up to eight bytes, and gives them as a little-endian word.
uint64_t TakeWord(absl::string_view& text) {
  uint64_t word = 0;
  text.remove_prefix(text.copy(reinterpret_cast<char*>(&word), sizeof(word)));
  return word;
}

// MurmurHash64A.
uint64_t Murmur(absl::string_view text) {
  constexpr uint64_t kSeed = 0xDECAFCAFFE;
  uint64_t hash = kSeed ^ text.size() * kMurmurMultiplier;
  while (!text.empty()) {
    hash ^= text.size() >= 8 ? MurmurMix(TakeWord(text)) : TakeWord(text);
    hash *= kMurmurMultiplier;
  }
  return ShiftMix(ShiftMix(hash) * kMurmurMultiplier);
}

// SipHash-2-4.
uint64_t SipHash(uint64_t key0, uint64_t key1, absl::string_view text) {
  uint64_t v[] = {key0 ^ 0x736f6d6570736575, key1 ^ 0x646f72616e646f6d,
                  key0 ^ 0x6c7967656e657261, key1 ^ 0x7465646279746573};
  const auto mix = [&](int to, int from, int rotation) {
    v[to] += v[from];
    v[from] = std::rotl(v[from], rotation) ^ v[to];
  };
  const auto rounds = [&](int count) {
    while (count-- > 0) {
      mix(0, 1, 13);
      mix(2, 3, 16);
      v[0] = std::rotl(v[0], 32);
      mix(2, 1, 17);
      mix(0, 3, 21);
      v[2] = std::rotl(v[2], 32);
    }
  };
  const auto absorb = [&](uint64_t word) {
    v[3] ^= word;
    rounds(2);
    v[0] ^= word;
  };
  const uint64_t length = text.size();
  while (text.size() >= 8) absorb(TakeWord(text));
  absorb(TakeWord(text) | length << 56);
  v[2] ^= 0xff;
  rounds(4);
  return v[0] ^ v[1] ^ v[2] ^ v[3];
}

uint64_t Fingerprint(const std::string& text) {
  return util::Fingerprint64(text.data(), text.size());
}

uint64_t CombineFingerprints(uint64_t a, uint64_t b) {
  const uint64_t hash =
      (a ^ kMurmurMultiplier ^ MurmurMix(b)) * kMurmurMultiplier;
  return ShiftMix(ShiftMix(hash) * kMurmurMultiplier);
}

absl::StatusOr<Kernel> PrepareBucket(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::StringBucketAttrs>();
  using enum ops::StringHash;

  return MapStrings<int64_t>(
      [kind = attrs.hash, key = attrs.key, buckets = attrs.buckets](
          const std::string& x, int64_t& y) {
        const uint64_t hash = kind == kSipHash  ? SipHash(key[0], key[1], x)
                              : kind == kMurmur ? Murmur(x)
                                                : Fingerprint(x);
        y = static_cast<int64_t>(hash % buckets);
        return absl::OkStatus();
      });
}

class Cross {
 public:
  explicit Cross(const ops::RaggedCrossAttrs& attrs)
      : hashed_(attrs.hashed),
        key_(attrs.key),
        buckets_(attrs.buckets > 0 ? attrs.buckets : INT64_MAX),
        separator_(attrs.separator) {}

  absl::Status operator()(const KernelContext& c) const {
    const int64_t rows = c.output(1).size() - 1;
    auto* splits = c.output(1).mutable_data<int64_t>();
    RETURN_IF_ERROR(Count(c, rows, splits));
    RETURN_IF_ERROR(c.AllocateOutput(
        0, hashed_ ? DType::kInt64 : DType::kString, {splits[rows]}));
    if (hashed_) {
      std::fill_n(c.output().mutable_data<int64_t>(), splits[rows], key_);
    }
    // How many results in a row share the values of the features so far.
    std::vector<int64_t> runs(rows);
    for (int64_t r = 0; r < rows; ++r) runs[r] = splits[r + 1] - splits[r];
    Pacer pacer(c);
    for (int k = 0; k < c.num_inputs(); k += 2) {
      const Int64s own(c.input(k + 1));
      for (int64_t r = 0; r < rows; ++r) {
        if (runs[r] == 0) continue;
        const int64_t count = own[r + 1] - own[r];
        runs[r] /= count;
        for (int64_t i = 0; i < splits[r + 1] - splits[r]; ++i) {
          pacer.Spend(20);
          Extend(c.input(k), own[r] + i / runs[r] % count, k == 0, c.output(),
                 splits[r] + i);
        }
      }
    }
    for (int64_t i = 0; hashed_ && i < splits[rows]; ++i) {
      c.output().mutable_data<uint64_t>()[i] %= buckets_;
    }
    return absl::OkStatus();
  }

 private:
  static absl::Status Count(const KernelContext& c, int64_t rows,
                            int64_t* splits) {
    splits[0] = 0;
    std::fill_n(splits + 1, rows, 1);
    bool overflow = false;
    for (int k = 0; k < c.num_inputs(); k += 2) {
      const Int64s own(c.input(k + 1));
      RETURN_IF_ERROR(CheckSplits(own, c.input(k).size()));
      for (int64_t r = 1; r <= rows; ++r) {
        overflow |=
            __builtin_mul_overflow(splits[r], own[r] - own[r - 1], splits + r);
      }
    }
    for (int64_t r = 1; r <= rows; ++r) {
      overflow |= __builtin_add_overflow(splits[r], splits[r - 1], splits + r);
    }
    return overflow ? Invalid("there are too many crosses") : absl::OkStatus();
  }

  // Adds values[from] to results[to].
  void Extend(const Tensor& values, int64_t from, bool first, Tensor& results,
              int64_t to) const {
    const std::string* text = values.dtype() == DType::kString
                                  ? values.data<std::string>() + from
                                  : nullptr;
    if (hashed_) {
      uint64_t& hash = results.mutable_data<uint64_t>()[to];
      hash = CombineFingerprints(
          hash, text ? Fingerprint(*text) : IntAt(values, from));
      return;
    }
    std::string& joined = results.mutable_data<std::string>()[to];
    if (!first) joined += separator_;
    joined += text ? *text : absl::StrCat(IntAt(values, from));
  }

  bool hashed_;
  int64_t key_;
  uint64_t buckets_;
  std::string separator_;
};

absl::StatusOr<Kernel> PrepareCross(const PrepareContext& p) {
  return Kernel{.run = Cross(p.attrs<ops::RaggedCrossAttrs>())};
}

}  // namespace

void AddHashingKernels(KernelRegistry& registry) {
  registry.Add(ops::kStringBucket, PrepareBucket);
  registry.Add(ops::kRaggedCross, PrepareCross);
}

}  // namespace sluice

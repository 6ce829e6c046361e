#include "kernels/hashes.h"

#include <farmhash.h>

#include <bit>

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

}  // namespace

uint64_t Murmur(absl::string_view text) {
  constexpr uint64_t kSeed = 0xDECAFCAFFE;
  uint64_t hash = kSeed ^ text.size() * kMurmurMultiplier;
  while (!text.empty()) {
    hash ^= text.size() >= 8 ? MurmurMix(TakeWord(text)) : TakeWord(text);
    hash *= kMurmurMultiplier;
  }
  return ShiftMix(ShiftMix(hash) * kMurmurMultiplier);
}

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

uint64_t Fingerprint(absl::string_view text) {
  return util::Fingerprint64(text.data(), text.size());
}

uint64_t CombineFingerprints(uint64_t a, uint64_t b) {
  const uint64_t hash =
      (a ^ kMurmurMultiplier ^ MurmurMix(b)) * kMurmurMultiplier;
  return ShiftMix(ShiftMix(hash) * kMurmurMultiplier);
}

}  // namespace sluice

// Hashes that must match, bit for bit, those that a model was trained with.

#ifndef KERNELS_HASHES_H_
#define KERNELS_HASHES_H_

#include <cstdint>

#include "absl/strings/string_view.h"

namespace sluice {

// MurmurHash64A.
uint64_t Murmur(absl::string_view text);
// SipHash-2-4.
uint64_t SipHash(uint64_t key0, uint64_t key1, absl::string_view text);
// FarmHash's Fingerprint64.
uint64_t Fingerprint(absl::string_view text);
uint64_t CombineFingerprints(uint64_t a, uint64_t b);

}  // namespace sluice

#endif  // KERNELS_HASHES_H_

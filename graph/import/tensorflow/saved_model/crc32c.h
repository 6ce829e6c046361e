#ifndef GRAPH_IMPORT_TENSORFLOW_SAVED_MODEL_CRC32C_H_
#define GRAPH_IMPORT_TENSORFLOW_SAVED_MODEL_CRC32C_H_

#include <cstddef>
#include <cstdint>

namespace sluice::tensorflow {

// The CRC-32C of some bytes followed by these, given theirs (0 for none).
uint32_t ExtendCrc32c(uint32_t crc, const void* data, size_t size);

// The form in which checkpoints store a CRC.
uint32_t MaskCrc32c(uint32_t crc);

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_SAVED_MODEL_CRC32C_H_

#include <new>

#include "runtime/c/support.h"

namespace sluice::c {
namespace {

// Made ahead, and never freed.
sluice_status* const kOutOfMemory =
    new sluice_status{SLUICE_RESOURCE_EXHAUSTED, "out of memory"};

}  // namespace

sluice_status* ToC(const absl::Status& status) noexcept {
  return sluice_status_create(
      static_cast<sluice_code>(status.code()),
      {status.message().data(), status.message().size()});
}

absl::Status Take(sluice_status* status) {
  if (status == nullptr) return absl::OkStatus();
  const std::unique_ptr<sluice_status, void (*)(sluice_status*)> owner(
      status, sluice_status_free);
  return {static_cast<absl::StatusCode>(status->code), status->message};
}

}  // namespace sluice::c

const char* sluice_version() { return SLUICE_VERSION; }

sluice_status* sluice_status_create(sluice_code code, sluice_string message) {
  if (code == SLUICE_OK) return nullptr;
  try {
    return new sluice_status{code, sluice::c::FromC(message)};
  } catch (const std::bad_alloc&) {
    return sluice::c::kOutOfMemory;
  }
}

sluice_code sluice_status_code(const sluice_status* status) {
  return status ? status->code : sluice_code{SLUICE_OK};
}

sluice_string sluice_status_message(const sluice_status* status) {
  return status ? sluice::c::ToC(status->message) : sluice_text("");
}

void sluice_status_free(sluice_status* status) {
  if (status != sluice::c::kOutOfMemory) delete status;
}

#include "runtime/python/errors.h"

#include <memory>

#include "runtime/python/gil.h"

namespace sluice::python {

void Raise(sluice_code code, std::string_view message) {
  const nb::object errors =
      Own(MayWaitForGil(PyImport_ImportModule, "sluice._errors"));
  const nb::object error =
      CallPython(errors.attr("from_status"), nb::int_(code),
                 nb::bytes(message.data(), message.size()));
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

void Check(sluice_status* status) {
  if (status == nullptr) return;
  const std::unique_ptr<sluice_status, void (*)(sluice_status*)> owner(
      status, sluice_status_free);
  const sluice_code code = sluice_status_code(status);
  // After Ctrl-C, the signal handler's own exception is the one to raise.
  if (code == SLUICE_CANCELLED && MayWaitForGil(PyErr_CheckSignals) != 0) {
    throw nb::python_error();
  }
  const sluice_string message = sluice_status_message(status);
  Raise(code, {message.data, message.size});
}

}  // namespace sluice::python

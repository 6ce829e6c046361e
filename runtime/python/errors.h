// Turns the library's errors into the exceptions of sluice/_errors.py.

#ifndef RUNTIME_PYTHON_ERRORS_H_
#define RUNTIME_PYTHON_ERRORS_H_

#include <string_view>

#include "sluice/c_api.h"

namespace sluice::python {

[[noreturn]] void Raise(sluice_code code, std::string_view message);

// Raises an error, and frees it.
void Check(sluice_status* status);

}  // namespace sluice::python

#endif  // RUNTIME_PYTHON_ERRORS_H_

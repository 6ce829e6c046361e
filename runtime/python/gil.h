// Giving up the GIL, and calling what may.

#ifndef RUNTIME_PYTHON_GIL_H_
#define RUNTIME_PYTHON_GIL_H_

#include <nanobind/nanobind.h>
#include <unistd.h>

#include "sluice/c_api.h"

namespace sluice::python {

namespace nb = nanobind;

// Calls a C function that may wait for the GIL, as any Python code may. If the
// interpreter has exited meanwhile, Python before 3.14 ends the thread by
// unwinding it, which crashes nanobind. Such a thread hangs here instead.
template <typename Function, typename... Args>
auto MayWaitForGil(Function function, Args... args) {
  try {
    return function(args...);
  } catch (...) {
    while (true) pause();
  }
}

// Takes a new reference, or raises the error that null stands for.
inline nb::object Own(PyObject* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

inline nb::object CallPython(nb::handle function, nb::handle a, nb::handle b) {
  return Own(MayWaitForGil(PyObject_CallFunctionObjArgs, function.ptr(),
                           a.ptr(), b.ptr(), nullptr));
}

// `call` must not throw.
template <typename Call>
sluice_status* WithoutGil(Call call) {
  PyThreadState* state = PyEval_SaveThread();
  sluice_status* status = call();
  MayWaitForGil(PyEval_RestoreThread, state);
  return status;
}

}  // namespace sluice::python

#endif  // RUNTIME_PYTHON_GIL_H_

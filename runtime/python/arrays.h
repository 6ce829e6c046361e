// NumPy arrays as tensors, and the other way round, sharing their memory.

#ifndef RUNTIME_PYTHON_ARRAYS_H_
#define RUNTIME_PYTHON_ARRAYS_H_

#include <nanobind/nanobind.h>

#include <vector>

#include "sluice/c_api.h"

namespace sluice::python {

namespace nb = nanobind;

// Must be called before anything else here.
void ImportNumPy();

// Bytes that are not UTF-8 become lone surrogates, as in Python's file names.
nb::object ToStr(sluice_string text);

// Keeps alive all that its tensors and strings point to.
class Borrower {
 public:
  // `text` is a str or bytes.
  sluice_string String(nb::handle text);
  std::vector<sluice_string> Strings(nb::handle texts);

  // Unless `feeds[name]` is an array that the library can read as it lies,
  // `convert(name, feeds[name])` must make it one.
  sluice_tensor Tensor(nb::handle feeds, nb::handle name, nb::handle convert);

 private:
  std::vector<nb::object> objects_;
  std::vector<std::vector<sluice_string>> elements_;
};

// The array takes the tensor's buffer, unless it has to copy the elements.
nb::object ToArray(sluice_tensor& tensor);

}  // namespace sluice::python

#endif  // RUNTIME_PYTHON_ARRAYS_H_

#include "runtime/python/arrays.h"

#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <utility>

#include "runtime/python/errors.h"
#include "runtime/python/gil.h"

namespace sluice::python {
namespace {

// By sluice_dtype.
constexpr std::array<int, SLUICE_STRING + 1> kNumPyTypes = {
    NPY_NOTYPE,  NPY_BOOL,      NPY_INT8,       NPY_INT16,
    NPY_INT32,   NPY_INT64,     NPY_UINT8,      NPY_UINT16,
    NPY_UINT32,  NPY_UINT64,    NPY_FLOAT16,    NPY_FLOAT32,
    NPY_FLOAT64, NPY_COMPLEX64, NPY_COMPLEX128, NPY_OBJECT};

PyArrayObject* AsArray(nb::handle array) {
  return reinterpret_cast<PyArrayObject*>(array.ptr());
}

// NumPy has no bfloat16 of its own, and numbers that of ml_dtypes on import.
int NumPyTypeOf(sluice_dtype dtype) {
  if (dtype != SLUICE_BFLOAT16) return kNumPyTypes.at(dtype);
  const nb::object scalar = nb::module_::import_("ml_dtypes").attr("bfloat16");
  return nb::cast<int>(scalar.attr("dtype").attr("num"));
}

sluice_dtype DTypeOf(PyArrayObject* array) {
  int type = PyArray_TYPE(array);
  if (PyTypeNum_ISUSERDEF(type)) {
    const nb::handle scalar(
        reinterpret_cast<PyObject*>(PyArray_DESCR(array)->typeobj));
    return nb::type_name(scalar).equal(nb::str("ml_dtypes.bfloat16"))
               ? SLUICE_BFLOAT16
               : SLUICE_NO_DTYPE;
  }
  if (type == NPY_LONGLONG) type = NPY_INT64;
  if (type == NPY_ULONGLONG) type = NPY_UINT64;
  const auto* found = std::ranges::find(kNumPyTypes, type);
  return found == kNumPyTypes.end()
             ? SLUICE_NO_DTYPE
             : static_cast<sluice_dtype>(found - kNumPyTypes.begin());
}

bool IsReadable(nb::handle value) {
  return PyArray_CheckExact(value.ptr()) &&
         PyArray_IS_C_CONTIGUOUS(AsArray(value)) &&
         PyArray_ISNOTSWAPPED(AsArray(value)) &&
         DTypeOf(AsArray(value)) != SLUICE_NO_DTYPE;
}

[[noreturn]] void Refuse(nb::handle name, const nb::str& fault) {
  Raise(SLUICE_INVALID_ARGUMENT,
        nb::str("input {!r} {}").format(name, fault).c_str());
}

void FreeBuffer(PyObject* capsule) {
  sluice_buffer_free(
      static_cast<sluice_buffer*>(PyCapsule_GetPointer(capsule, nullptr)));
}

}  // namespace

void ImportNumPy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

nb::object ToStr(sluice_string text) {
  return Own(PyUnicode_DecodeUTF8(text.data, static_cast<Py_ssize_t>(text.size),
                                  "surrogateescape"));
}

sluice_string Borrower::String(nb::handle text) {
  objects_.push_back(nb::isinstance<nb::bytes>(text)
                         ? nb::borrow(text)
                         : Own(PyUnicode_AsEncodedString(text.ptr(), "utf-8",
                                                         "surrogateescape")));
  const auto bytes = nb::borrow<nb::bytes>(objects_.back());
  return {bytes.c_str(), bytes.size()};
}

std::vector<sluice_string> Borrower::Strings(nb::handle texts) {
  std::vector<sluice_string> strings;
  for (const nb::handle text : texts) strings.push_back(String(text));
  return strings;
}

sluice_tensor Borrower::Tensor(nb::handle feeds, nb::handle name,
                               nb::handle convert) {
  nb::object value =
      Own(MayWaitForGil(PyObject_GetItem, feeds.ptr(), name.ptr()));
  if (!IsReadable(value)) {
    value = CallPython(convert, name, value);
    if (!IsReadable(value)) {
      Refuse(name, nb::str("is of dtype {}, which no model takes")
                       .format(value.attr("dtype")));
    }
  }
  PyArrayObject* array = AsArray(value);
  objects_.push_back(std::move(value));
  sluice_tensor tensor = {.dtype = DTypeOf(array),
                          .rank = PyArray_NDIM(array),
                          .data = PyArray_DATA(array)};
  if (tensor.rank > SLUICE_MAX_RANK) {
    Refuse(name, nb::str("has {} dimensions, but {} is the most")
                     .format(tensor.rank, int{SLUICE_MAX_RANK}));
  }
  std::copy_n(PyArray_DIMS(array), tensor.rank, tensor.shape);
  if (tensor.dtype != SLUICE_STRING) return tensor;

  std::vector<sluice_string>& strings = elements_.emplace_back();
  for (PyObject* element :
       std::span(static_cast<PyObject**>(tensor.data), PyArray_SIZE(array))) {
    const nb::handle text = element != nullptr ? element : Py_None;
    if (!nb::isinstance<nb::str>(text) && !nb::isinstance<nb::bytes>(text)) {
      Refuse(name, nb::str("holds an object of type {}, not a str or bytes")
                       .format(nb::inst_name(text)));
    }
    try {
      strings.push_back(String(text));
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_UnicodeError)) throw;
      Refuse(name, nb::str("is not text: {}").format(error.value()));
    }
  }
  tensor.data = strings.data();
  return tensor;
}

nb::object ToArray(sluice_tensor& tensor) {
  const bool shares = tensor.dtype != SLUICE_STRING && tensor.buffer != nullptr;
  nb::object array = Own(PyArray_New(
      &PyArray_Type, tensor.rank, tensor.shape, NumPyTypeOf(tensor.dtype),
      nullptr, shares ? tensor.data : nullptr, 0,
      shares && tensor.data != nullptr ? NPY_ARRAY_CARRAY : 0, nullptr));
  if (shares) {
    nb::object owner = Own(PyCapsule_New(tensor.buffer, nullptr, FreeBuffer));
    tensor.buffer = nullptr;
    PyArray_SetBaseObject(AsArray(array), owner.release().ptr());
  } else if (tensor.dtype == SLUICE_STRING) {
    const auto* strings = static_cast<const sluice_string*>(tensor.data);
    auto* elements = static_cast<PyObject**>(PyArray_DATA(AsArray(array)));
    std::transform(
        strings, strings + PyArray_SIZE(AsArray(array)), elements,
        [](sluice_string text) { return ToStr(text).release().ptr(); });
  }
  return array;
}

}  // namespace sluice::python

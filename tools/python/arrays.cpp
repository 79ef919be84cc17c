#include "tools/python/arrays.hpp"

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#include <numpy/arrayobject.h>

#include <array>
#include <utility>

namespace gmill::tools {
namespace {

static_assert(sizeof(npy_intp) == sizeof(int64_t), "shapes are shared with NumPy as they are");

constexpr std::array<std::pair<gmill_type, int>, 12> kNumpyTypes{{
    {GMILL_FLOAT32, NPY_FLOAT32},
    {GMILL_INT64, NPY_INT64},
    {GMILL_INT32, NPY_INT32},
    {GMILL_BOOL, NPY_BOOL},
    {GMILL_FLOAT16, NPY_FLOAT16},
    {GMILL_FLOAT64, NPY_FLOAT64},
    {GMILL_INT8, NPY_INT8},
    {GMILL_INT16, NPY_INT16},
    {GMILL_UINT8, NPY_UINT8},
    {GMILL_UINT16, NPY_UINT16},
    {GMILL_UINT32, NPY_UINT32},
    {GMILL_UINT64, NPY_UINT64},
}};

nb::object owned(void* object) {
  if (!object) throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(object));
}

PyArrayObject* as_array(nb::handle object) { return reinterpret_cast<PyArrayObject*>(object.ptr()); }
PyArray_Descr* as_dtype(nb::handle object) { return reinterpret_cast<PyArray_Descr*>(object.ptr()); }

nb::object make_dense(nb::handle object) {
  if (PyArray_Check(object.ptr())) {
    if (PyArray_ISCARRAY_RO(as_array(object))) return nb::borrow(object);
  } else if (nb::hasattr(object, "__dlpack__")) {
    return make_dense(nb::module_::import_("numpy").attr("from_dlpack")(object));
  }
  return owned(PyArray_CheckFromAny(object.ptr(), nullptr, 0, 0, NPY_ARRAY_CARRAY_RO | NPY_ARRAY_NOTSWAPPED, nullptr));
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

nb::object dtype_of(gmill_type type) {
  for (const auto& [ours, theirs] : kNumpyTypes) {
    if (ours == type) return owned(PyArray_DescrFromType(theirs));
  }
  return nb::module_::import_("numpy").attr("dtype")(nb::module_::import_("ml_dtypes").attr(gmill_type_name(type)));
}

DenseArray::DenseArray(nb::handle object) : array_(make_dense(object)) {}

DenseArray::DenseArray(const gmill_tensor& like)
    : array_(owned(PyArray_NewFromDescr(&PyArray_Type, as_dtype(dtype_of(like.type).release()),
                                        static_cast<int>(like.rank), reinterpret_cast<const npy_intp*>(like.shape),
                                        nullptr, nullptr, 0, nullptr))) {}

bool DenseArray::has_type(gmill_type type) const {
  return PyArray_EquivTypes(PyArray_DESCR(as_array(array_)), as_dtype(dtype_of(type)));
}

bool DenseArray::writes_to(nb::handle object) const {
  return array_.is(object) && PyArray_ISWRITEABLE(as_array(array_));
}

std::optional<gmill_type> DenseArray::type() const {
  for (const auto& [ours, theirs] : kNumpyTypes) {
    if (has_type(ours)) return ours;
  }
  if (has_type(GMILL_BFLOAT16)) return GMILL_BFLOAT16;
  return std::nullopt;
}

std::string DenseArray::dtype_name() const { return nb::str(nb::handle(array_.attr("dtype"))).c_str(); }

std::span<const int64_t> DenseArray::shape() const {
  return {reinterpret_cast<const int64_t*>(PyArray_DIMS(as_array(array_))),
          static_cast<size_t>(PyArray_NDIM(as_array(array_)))};
}

void* DenseArray::data() const { return PyArray_DATA(as_array(array_)); }

size_t DenseArray::size() const { return static_cast<size_t>(PyArray_NBYTES(as_array(array_))); }

}  // namespace gmill::tools

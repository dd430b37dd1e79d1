# `fastreg.Solver` from Cython, without the GIL. There is nothing to link, and no header to find.
#
#     cdef Handle* handle = acquire(solver)
#     try:
#         with nogil:
#             status = solve(handle, &y[0], n, alpha, &w[0], p + 1, &gap)
#     finally:
#         release(handle)
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.ref cimport Py_XDECREF, Py_XINCREF


# After any status beyond NOT_CONVERGED, w and gap are as they were and the solver is still usable.
cdef enum Status:
    CONVERGED, NOT_CONVERGED, BUSY, BAD_Y_LENGTH, BAD_Y_VALUE, CONSTANT_Y, BAD_ALPHA, BAD_W_LENGTH,
    BAD_W_VALUE, OUT_OF_MEMORY, INTERRUPTED, FAILED


cdef struct Handle:
    int (*solve)(Handle* handle, const double* y, Py_ssize_t stride, Py_ssize_t n, double alpha,
                 double* w, Py_ssize_t size, double* gap) noexcept nogil
    PyObject* owner


cdef inline Handle* acquire(object solver) except NULL:
    """The handle keeps the solver's memory alive until `release`."""
    if not hasattr(solver, "_capsule"):
        raise TypeError("solver must be a fastreg.Solver")
    cdef Handle* handle = <Handle*> PyCapsule_GetPointer(solver._capsule, "fastreg.Solver")
    Py_XINCREF(handle.owner)
    return handle


cdef inline void release(Handle* handle) noexcept:
    Py_XDECREF(handle.owner)


cdef inline int solve(Handle* handle, const double* y, Py_ssize_t n, double alpha, double* w,
                      Py_ssize_t size, double* gap) noexcept nogil:
    """`Solver.solve` for n contiguous values of y and `size` = p + 1 of w. Return a Status."""
    return handle.solve(handle, y, sizeof(double), n, alpha, w, size, gap) if handle else FAILED

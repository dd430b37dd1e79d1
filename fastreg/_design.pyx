"""What every storage does alike. The interface is in _design.pxd."""

from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy, memset

from ._kernels cimport simd
from ._memory cimport doubles, zeros


cdef int open_residual(Residual* r, const Design* design, const Operations* ops, Pool* pool,
                       Host* host) except -1 nogil:
    memset(r, 0, sizeof(Residual))
    r.design, r.ops, r.pool, r.host, r.fast_columns = design, ops, pool, host, design.p
    r.outer_cost = INFINITY
    ops.prepare(r)
    r.values = zeros(pool, 3 * r.size)
    r.blank, r.anchor = r.values + r.size, r.values + 2 * r.size
    return 0


cdef int allocate_statistics(Design* design, Pool* pool) except -1 nogil:
    design.centre = doubles(pool, 5 * design.p)
    design.variance = design.centre + design.p
    design.square = design.variance + design.p
    design.reach = design.square + design.p
    design.centre_rest = design.reach + design.p
    return 0


cdef int multiply(Residual* r, const int* columns, Py_ssize_t m, const double* v,
                  double* out) except -1 nogil:
    """out = -X[:, columns].T @ X[:, columns] @ v, leaving the residual as it is"""
    cdef double scalar = 0
    swap_blank(r, &scalar)
    r.ops.subtract(r, columns, m, v)
    r.ops.dots(r, columns, m, out)
    memset(r.values, 0, r.size * sizeof(double))
    swap_blank(r, &scalar)
    return 0


cdef double move_anchor(Residual* r, const double* weighted, bint by_maximum,
                        double* kept) noexcept nogil:
    """The rest of `drift`, given sqrt(weight) * r. It is a Euclidean norm or a maximum."""
    cdef double before = simd.dot(r.anchor, r.anchor, r.size)
    kept[0] = simd.dot(r.anchor, weighted, r.size) / before if before else 1
    cdef double share = kept[0]
    cdef Py_ssize_t i
    for i in range(r.size):
        r.anchor[i] = weighted[i] - share * r.anchor[i]
    cdef double distance = (simd.maximum(r.anchor, r.size) if by_maximum
                            else sqrt(simd.dot(r.anchor, r.anchor, r.size)))
    memcpy(r.anchor, weighted, r.size * sizeof(double))
    return distance


cdef int exact_bounds(Residual* r, const int* columns, Py_ssize_t m, double* out) except -1 nogil:
    """For storages that have nothing cheaper than the products themselves."""
    r.ops.dots(r, columns, m, out)
    drop_signs(out, m)
    return 0

"""Collect solutions without the GIL."""


cdef inline int make_room_for_point(Output* out, Py_ssize_t count, Py_ssize_t K) except -1 nogil:
    cdef Py_ssize_t most = max(out.n_values + count, 2048)
    reserve(&out.pool, &out.points, max(out.n_points + 1, 128) * sizeof(Point))
    reserve(&out.pool, &out.intercepts, max(out.n_points + 1, 128) * K * sizeof(double))
    reserve(&out.pool, &out.columns, most * sizeof(int))
    reserve(&out.pool, &out.values, most * sizeof(double))
    return 0


cdef Point* write_point(Output* out, Solver* s) except NULL nogil:
    """Append the solver's coefficients and certificate."""
    cdef Py_ssize_t K = s.design.n_vectors
    # Breaking ties may give a value to all K coefficients of a column.
    make_room_for_point(out, min(s.size * K, s.design.p), K)
    cdef double* intercepts = out.intercepts + K * out.n_points
    cdef Py_ssize_t count = s.datafit.list_solution(s, out.columns + out.n_values,
                                                    out.values + out.n_values, intercepts)
    cdef Point* point = out.points + out.n_points
    cdef double r2 = 1 - s.certificate.loss / s.null.loss if s.null.loss > 0 else 1
    point[0] = Point(alpha=s.alpha, intercept=intercepts[0], gap=s.certificate.gap,
                     r2=r2 / (1 - s.null.excess),
                     n_iter=s.n_iter, n_nonzero=count, separated=s.is_separated,
                     converged=is_converged(s) and not s.is_separated)
    out.n_points += 1
    out.n_values += count
    return point

"""Refit a `fastreg.Solver` without the GIL. Build it with `cythonize -i refits.pyx`."""

from fastreg.capi cimport NOT_CONVERGED, Handle, acquire, release, solve


def refit_each(solver, const double[:, ::1] ys, double alpha, double[:, ::1] ws):
    """Fill a row of `ws` for each row of `ys`, starting from the row before."""
    cdef Handle* handle = acquire(solver)
    cdef Py_ssize_t t
    cdef double gap
    cdef int status
    try:
        with nogil:
            for t in range(ys.shape[0]):
                if t:
                    ws[t] = ws[t - 1]
                status = solve(handle, &ys[t, 0], ys.shape[1], alpha, &ws[t, 0], ws.shape[1], &gap)
                if status > NOT_CONVERGED:
                    raise ValueError(f"row {t} was refused with status {status}")
    finally:
        release(handle)

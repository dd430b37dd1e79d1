"""The quantile loss, max(level·r, (level - 1)·r) (Koenker and Bassett 1978)."""


cdef int quantile_open(Response* d, double* intercepts) except -1 nogil:
    return open_clipped(d, d.parameter - 1, d.parameter, 0, &quantile_pieces, intercepts)


cdef double quantile_centre(Response* d, const double* eta) noexcept nogil:
    """In the subgradient, the rows that tie there balance the others."""
    cdef const Clipped* c = <Clipped*> d.state
    cdef double centre = centre_at_quantile(d, eta, d.parameter), pull = 0, tied = 0
    cdef Py_ssize_t i
    for i in range(d.n):
        c.multipliers[i] = c.high if c.z[i] > 0 else c.low if c.z[i] else 0
        pull += d.weights[i] * c.multipliers[i]
        tied += 0 if c.z[i] else d.weights[i]
    for i in range(0 if d.lacks_intercept else d.n):
        c.multipliers[i] = c.multipliers[i] or clip(-pull / tied, c.low, c.high)
    return centre


cdef Py_ssize_t quantile_ties(const Response* d, const double* eta) noexcept nogil:
    cdef double band = (<Clipped*> d.state).least_width
    cdef Py_ssize_t i, count = 0
    for i in range(d.n):
        count += fabs(d.y[i] - eta[i]) <= band
    return count


cdef Pieces quantile_pieces
quantile_pieces.centre, quantile_pieces.count_ties = quantile_centre, quantile_ties
cdef Loss quantile = clipped_loss(&quantile_pieces)
quantile.open = quantile_open
register("quantile", &quantile)

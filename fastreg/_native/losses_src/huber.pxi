"""Huber's (1964) loss: r²/2 within delta of 0, and linear beyond."""

cdef enum:
    MOST_LOCATION_STEPS = 200


cdef int huber_open(Response* d, double* intercepts) except -1 nogil:
    return open_clipped(d, -d.parameter, d.parameter, 1, &huber_pieces, intercepts)


cdef double huber_centre(Response* d, const double* eta) noexcept nogil:
    """Newton's method within a bracket, since a root lies within delta of the median."""
    cdef const Clipped* c = <Clipped*> d.state
    cdef double median = centre_at_quantile(d, eta, 0.5), delta = d.parameter
    cdef double shift = 0, low = -2 * delta, high = 2 * delta, pull, size, inside, r, trial
    cdef Py_ssize_t i
    for _ in range(0 if d.lacks_intercept else MOST_LOCATION_STEPS):
        pull = size = inside = 0
        for i in range(d.n):
            r = clip(c.z[i] - shift, -delta, delta)
            pull, size = pull + d.weights[i] * r, size + d.weights[i] * fabs(r)
            inside += d.weights[i] if fabs(r) < delta else 0
        low, high = shift if pull > 0 else low, high if pull > 0 else shift
        trial = shift + pull / inside
        if fabs(pull) <= 2 * DBL_EPSILON * size or trial == shift:
            break
        shift = trial if low < trial < high else (low + high) / 2
        if not low < shift < high:
            break
    for i in range(d.n):
        c.multipliers[i] = clip(c.z[i] - shift, -delta, delta)
    return median + shift


cdef Pieces huber_pieces
huber_pieces.centre = huber_centre
cdef Loss huber = clipped_loss(&huber_pieces)
huber.open = huber_open
register("huber", &huber)

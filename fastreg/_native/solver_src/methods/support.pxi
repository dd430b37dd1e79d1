"""A better start where a new y changes much of a small support: see simd/support.h."""


# The kernel's view of the Gram matrix, and the start that it last gave.
cdef struct Support:
    Guesser guesser
    bint is_useful
    double xy[SMALL_SIDE]
    double w[SMALL_SIDE]
    int columns[SMALL_SIDE]


cdef int improve_start(Solver* s, const Target* target, Solution* start,
                       double alpha) except -1 nogil:
    """Return whether it has changed. The design must be the same at every call."""
    cdef Py_ssize_t i, p = s.design.p
    if not (GUESSED_COLUMNS <= p <= SMALL_SIDE and target.square > 0):
        return False
    if not s.support_guess:
        open_support(s)
    cdef Support* own = s.support_guess
    if not own.is_useful:
        return False
    memcpy(own.xy, target.xy, p * sizeof(double))
    memset(own.w, 0, SMALL_SIDE * sizeof(double))
    for i in range(start.count):
        own.w[start.columns[i]] = start.values[i]
    if not simd.guess_support(&own.guesser, own.xy, sqrt(target.square),
                              alpha * s.options.l1_ratio, alpha * (1 - s.options.l1_ratio),
                              GUESSING_STEPS, MANY_ENTERING, own.w):
        return False
    cdef Entries guess = Entries(columns=&own.columns[0], values=&own.w[0], count=0)
    for i in range(p):
        push(&guess, i, own.w[i], 0 < fabs(own.w[i]) < INFINITY)
    start.columns, start.values, start.count = guess.columns, guess.values, guess.count
    return True


cdef int open_support(Solver* s) except -1 nogil:
    """Scale the columns to norm 1, and their products by the length of a step."""
    cdef Support* own = <Support*> allocate_zeros(s.pool, sizeof(Support))
    cdef Guesser* g = &own.guesser
    cdef Py_ssize_t j, k, p = s.design.p
    s.support_guess, g.p = own, p
    for j in range(p):
        if can_move(s, j):
            g.norm[j] = sqrt(s.design.weighting.square[j])
            g.inverse[j] = 1 / g.norm[j]
            g.lower[j], g.upper[j] = lower_bound(s, j) * g.norm[j], upper_bound(s, j) * g.norm[j]
    cdef double curvature = 1.1 * largest_eigenvalue(s, g.inverse, own.xy, own.w)
    own.is_useful = 0 < curvature <= MOST_GUESSED_CURVATURE
    for j in range(p if own.is_useful else 0):
        if g.inverse[j]:
            g.reach[j] = g.inverse[j] / curvature
            g.l1[j] = s.l1[j] * g.reach[j]
            g.l2[j] = g.l1[j] * column_scale(s, j) * g.inverse[j]
        for k in range(p):
            g.gram[j * SMALL_SIDE + k] = s.design.gram[j * p + k] * g.reach[j] * g.inverse[k]
    return 0


cdef double largest_eigenvalue(const Solver* s, const double* scales, double* v,
                               double* scaled) noexcept nogil:
    """Of the scaled Gram matrix, roughly, by the power method."""
    cdef Py_ssize_t j, p = s.design.p
    cdef double size = 1
    for j in range(p):
        v[j] = 1 + j * j % 7
    for _ in range(20):
        for j in range(p):
            scaled[j] = v[j] / size * scales[j]
        for j in range(p):
            v[j] = scales[j] * simd.dot(s.design.gram + j * p, scaled, p)
        size = sqrt(simd.dot(v, v, p))
    return size

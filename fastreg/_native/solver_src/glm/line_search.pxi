"""Move η along a model's step, or along the path, as far as lowers the objective.

Lengths of moves are in the loss's unit of η.
"""

cdef double ARMIJO = 1e-4
# After a step that fails, the next trial moves no η by more than this.
cdef double LONGEST_MOVE = 8
# Newton steps towards an optimum shrink. Where there is none, they go on moving some η by about 1.
cdef double RESTLESS_MOVE = 0.25
# A fit whose steps gain this share of its gap will never close it.
cdef double CREEP = 1e-6

cdef enum:
    MOST_BACKTRACKS = 50


cdef inline int evaluate(Solver* s, const double* eta) except -1 nogil:
    cdef Model* m = s.model
    m.value, m.gap_t = m.loss.evaluate(&m.response, eta, m.residual), -1
    tally(s.host, GRADIENTS, 1)
    return spend(s.host, ROW_COST * m.N)


cdef int place_eta(Solver* s) except -1 nogil:
    """Compute η afresh from the coefficients, and the loss there."""
    cdef Model* m = s.model
    cdef Py_ssize_t k, n = m.response.n
    image(m.rows, moves_since(s, NULL), m.eta)
    for k in range(m.response.K):
        subtract_from(m.intercepts[k], m.eta + k * n, n, m.eta + k * n)
    if m.response.offset:
        add_multiple(m.response.offset, 1, m.N, m.eta)
    return evaluate(s, m.eta)


cdef inline double smoothed_loss(const Model* m) noexcept nogil:
    return m.value + m.response.smoothing


cdef inline double step_noise(const Model* m, double objective) noexcept nogil:
    return 16 * DBL_EPSILON * (objective + m.response.magnitude)


cdef int note_start(Solver* s) except -1 nogil:
    reserve(s.pool, &s.model.ends, 2 * s.size * sizeof(double))
    s.model.start_penalty = penalty_value(s)
    return note_coefficients(s, &s.model.ends)


cdef int finish_step(Solver* s) except -1 nogil:
    """Backtrack from the model's minimum until the objective falls. Return whether it did."""
    cdef Model* m = s.model
    cdef const double* change = m.quadratic.values + m.N
    cdef Py_ssize_t i, k
    cdef double before = smoothed_loss(m) + m.start_penalty, penalty = penalty_value(s), length = 1
    m.start_along = weighted_dot(m, m.residual, change)
    cdef double slope = m.start_along + m.start_penalty - penalty
    cdef double noise = step_noise(m, before), travel = 0
    cdef double longest = INFINITY if m.loss.pieces else LONGEST_MOVE  # pieces cannot overflow
    m.is_open, m.move = False, simd.maximum(change, m.N) / m.response.unit
    for i in range(s.size):
        m.ends[s.size + i] = s.coordinates[i].w
        travel += fabs(s.coordinates[i].w - m.ends[i]) * s.coordinates[i].norm
    travel *= (1 - m.response.far_share) / m.response.unit
    if travel > FARTHEST_STEP:
        s.hessian.is_stale, length = True, FARTHEST_STEP / travel
        if m.loss.pieces:  # its optimum is not far off, and no later step would lead back
            return retreat(s)
        place_coefficients(s, length)
        penalty = penalty_value(s)
    for k in range(MOST_BACKTRACKS):
        try_length(s, length)
        m.gain = before - (smoothed_loss(m) + penalty)
        if m.gain >= ARMIJO * length * max(slope, 0) - noise:
            accept_length(s, length if length < 1 else extend_step(s, before))
            if m.length * travel > FARTHEST_START:  # η would keep the step's rounding
                place_eta(s)
                m.rows.ops.assign(m.rows, m.quadratic.values)  # the screen expects θ there
            return True
        s.hessian.is_stale, length = True, min(length / 2, longest / m.move)
        if not length > 0:
            break
        place_coefficients(s, length)
        penalty = penalty_value(s)
    return retreat(s)


cdef double extend_step(Solver* s, double before) except -1 nogil:
    """Far from the optimum, curvature falls along the step, which is then too short.

    Go on by the secant method on the objective's slope, which at the model's minimum is (θ - r)·u.
    """
    cdef Model* m = s.model
    cdef const double* change = m.quadratic.values + m.N
    cdef double length = 1, longer, gain, slope, curvature, at_model = 0, along, ridge = 0
    cdef double earlier = 0, earlier_along = m.start_along, longest = LONGEST_EXTENSION, low, high
    cdef const Coordinate* c
    cdef Py_ssize_t i
    if m.gain < EXTENDED_GAIN * s.null.loss or not s.alpha and m.move < RESTLESS_MOVE:
        return 1
    for i in range(s.size):
        c, slope = s.coordinates + i, s.coordinates[i].w - m.ends[i]
        if slope:
            low, high = smooth_range(c, c.w > 0 if c.w else m.ends[i] > 0, s.l1_level)
            longest = min(longest, ((high if slope > 0 else low) - m.ends[i]) / slope)
            ridge += s.l2_level * c.l2 * slope * slope
    at_model = weighted_dot(m, m.quadratic.values, change)
    for _ in range(MOST_EXTENSIONS):
        along = weighted_dot(m, m.residual, change)
        slope = along - at_model - ridge * (length - 1)
        curvature = (earlier_along - along) / (length - earlier) + ridge
        longer = min(length + slope / curvature if curvature > 0 else length, longest)
        if not longer > LEAST_EXTENSION * length:
            break
        try_length(s, longer)
        place_coefficients(s, longer)
        gain = before - (smoothed_loss(m) + penalty_value(s))
        if not gain > m.gain:
            try_length(s, length)
            place_coefficients(s, length)
            break
        earlier, earlier_along, length, m.gain = length, along, longer, gain
    return length


cdef int try_length(Solver* s, double length) except -1 nogil:
    cdef Model* m = s.model
    memcpy(m.trial, m.eta, m.N * sizeof(double))
    add_multiple(m.quadratic.values + m.N, length, m.N, m.trial)
    return evaluate(s, m.trial)


cdef void accept_length(Solver* s, double length) noexcept nogil:
    cdef Model* m = s.model
    m.eta, m.trial, m.length = m.trial, m.eta, length
    add_multiple(m.quadratic.values + 2 * m.N, length, m.response.K, m.intercepts)


cdef void place_coefficients(Solver* s, double length) noexcept nogil:
    """Count from the nearer end of the step, since the other may be far enough to swamp w."""
    cdef const double* start = s.model.ends
    cdef const double* end = start + s.size
    cdef const double* origin = start if length < 1 else end
    cdef double share = length if length < 1 else length - 1
    cdef Coordinate* c
    cdef Py_ssize_t i
    for i in range(s.size):
        c = s.coordinates + i
        c.w = min(max(origin[i] + share * (end[i] - start[i]), c.lower), c.upper)


cdef int retreat(Solver* s) except -1 nogil:
    cdef Py_ssize_t i
    for i in range(s.size):
        s.coordinates[i].w = s.model.ends[i]
    s.model.gain = s.model.length = 0
    evaluate(s, s.model.eta)
    return False


cdef int predict(Solver* s, const Guess* guess) except -1 nogil:
    """Move to where the path is heading, unless the objective is worse there.

    η is linear in w, so it is extrapolated too, and only the columns that were held back are read.
    """
    cdef Model* m = s.model
    cdef double* change = m.quadratic.values + m.N
    cdef Py_ssize_t k, n = m.response.n
    note_start(s)
    cdef double before = smoothed_loss(m) + m.start_penalty
    cdef Entries moves = go_to_guess(s, guess)
    if m.amplification < MOST_AMPLIFICATION:
        image(m.rows, moves_since(s, guess.w), m.u)
        add_multiple(m.u, -1, m.N, change)
    else:
        m.amplification = 0
        image(m.rows, moves, change)
        for k in range(m.response.K):
            subtract_from(change[m.N + k], change + k * n, n, change + k * n)
    try_length(s, 1)
    if not smoothed_loss(m) + penalty_value(s) <= before:
        return retreat(s)
    accept_length(s, 1)
    return 0


cdef void extrapolate_eta(Solver* s, double trend) noexcept nogil:
    """Leave the steps of η and of the intercepts where `predict` expects them."""
    cdef Model* m = s.model
    cdef double* change = m.quadratic.values + m.N
    cdef Py_ssize_t k
    for k in range(m.response.K):
        change[m.N + k] = trend * (m.intercepts[k] - m.earlier_intercepts[k]) if trend else 0
        m.earlier_intercepts[k] = m.intercepts[k]
    if trend:
        add_multiple(m.eta, -1, m.N, m.earlier_eta)
        rescale(m.earlier_eta, -trend, m.N, change)
    memcpy(m.earlier_eta, m.eta, m.N * sizeof(double))
    m.amplification = 1 + trend * m.amplification if trend else 0

"""Proximal Newton steps on a table of factors, whose model is minimised without reading X.

The largest factor's block of the Hessian is diagonal, so its levels have a closed form given the
q other coefficients. What is left is piecewise quadratic in those, with a Schur complement for its
Hessian. Each of its pieces is minimised by an active-set method, and an exact search along that
step finds the next piece.
"""

cdef enum:
    MOST_PIECES = 100  # for one model
    MOST_FACES = 30  # for one piece
    MOST_BISECTIONS = 80
    POLISHING_STEPS = 3  # on the last piece, each of which leaves only what damping held back


# The arrays have an entry for each of the table's places, unless they say otherwise.
cdef struct Schur:
    Tabular* table
    int epoch  # of the Hessian in `gram`
    double* gram
    const double** rows  # of that
    double* complement  # q by q
    double* shares  # a level's row counts against it with this weight
    Coordinate* terms  # with their penalties at the present alpha, and their curvatures as `square`
    double* correlation
    double* steps
    double* along  # the Hessian times the first q steps
    Coordinate* trial  # of the first q places, on one piece,
    double* trial_correlation
    Factor factor  # and of the smooth ones among them


cdef int open_schur(Solver* s) except -1 nogil:
    cdef Tabular* T = NULL
    cdef const Loss* loss = s.options.loss
    if s.penalty == &elastic_net and not (loss.hessian_times or loss.expand):
        find_tabular(s.design, s.pool, s.host, &T)
    if not T:
        return 0
    cdef Schur* u = <Schur*> allocate_zeros(s.pool, sizeof(Schur))
    cdef Py_ssize_t j, size = T.size, q = T.q
    u.table, u.epoch, s.schur = T, -1, u
    u.gram, u.complement = doubles(s.pool, size * q), doubles(s.pool, q * q)
    u.rows = <const double**> allocate(s.pool, size * sizeof(double*))
    for j in range(size):
        u.rows[j] = u.gram + j * q
    u.shares, u.correlation = doubles(s.pool, size), doubles(s.pool, size)
    u.steps, u.along = doubles(s.pool, size), doubles(s.pool, size)
    u.terms = <Coordinate*> allocate(s.pool, (size + q) * sizeof(Coordinate))
    u.trial, u.trial_correlation = u.terms + size, doubles(s.pool, q)
    return make_room(&u.factor, s.model.rows, q)


cdef inline bint suits_schur(const Solver* s) noexcept nogil:
    """Without a penalty there may be no optimum, which the other methods can tell."""
    return s.schur != NULL and s.alpha > 0 and not (s.is_separated or is_exact(s))


cdef int take_schur_step(Solver* s) except -1 nogil:
    """One proximal Newton step, and its certificate."""
    cdef Model* m = s.model
    cdef Schur* u = s.schur
    cdef Tabular* T = u.table
    m.is_fresh = s.hessian.is_stale
    if s.hessian.is_stale:
        take_hessian(s)
        tally(s.host, HESSIANS, 1)
    if u.epoch != s.hessian.epoch:
        tabular_gram(T, m.response.weights, m.diagonal, u.gram)
        memcpy(u.complement, u.gram, T.q * T.q * sizeof(double))
        memset(u.shares, 0, T.size * sizeof(double))
        u.epoch = s.hessian.epoch
    tabular_dots(T, m.response.weights, m.residual, u.correlation)
    m.residual_norm, m.is_open, m.gap_t = sqrt(weighted_dot(m, m.residual, m.residual)), True, -1
    note_start(s)
    read_terms(s, u)
    minimise_pieces(s, u)
    write_terms(s, u)
    finish_step(s)
    measure(s)
    s.hessian.is_stale |= (s.certificate.gap > SCHUR_RENEWAL * allowed_gap(s)
                           or not is_on(STALE_HESSIAN))
    s.n_iter, s.effort.newton_took_over, s.effort.wants_check = s.n_iter + 1, True, False
    tally(s.host, SCHUR_STEPS, 1)
    return spend(s.host, ROW_COST * m.N)


cdef inline Py_ssize_t position_of(const Solver* s, Py_ssize_t place) noexcept nogil:
    cdef int column = s.schur.table.columns[place]
    return s.position[column] if column >= 0 else -1


cdef void read_terms(const Solver* s, Schur* u) noexcept nogil:
    """A place that is no column of the working set is held at zero by its bounds."""
    cdef Py_ssize_t j, q = u.table.q
    cdef Coordinate* c
    for j in range(u.table.size):
        c = u.terms + j
        if position_of(s, j) >= 0:
            c[0] = s.coordinates[position_of(s, j)]
        else:
            memset(c, 0, sizeof(Coordinate))
            c.norm = 1
            if j == INTERCEPT and s.has_intercept:
                c.lower, c.upper = -INFINITY, INFINITY
        c.square = max(u.rows[j][j if j < q else INTERCEPT], damping(s, c) + DBL_MIN)


cdef int write_terms(Solver* s, Schur* u) except -1 nogil:
    """Take the step in the model, whose columns are centred."""
    cdef Model* m = s.model
    cdef const Tabular* T = u.table
    cdef double* theta = m.quadratic.values
    cdef double intercept = u.terms[INTERCEPT].w, travel = 0, size = 0
    cdef double total = u.correlation[INTERCEPT] if s.has_intercept else 0
    cdef Py_ssize_t j, at
    for j in range(T.size):
        at, u.steps[j] = position_of(s, j), u.terms[j].w
        if at >= 0:
            u.steps[j] -= s.coordinates[at].w
            s.coordinates[at].w = u.terms[j].w
            s.correlation[at] = u.correlation[j] - total * T.centres[j]
            intercept += u.steps[j] * T.centres[j] if s.has_intercept else 0
        travel += fabs(u.steps[j]) * u.terms[j].norm
        size += fabs(u.terms[j].w) * u.terms[j].norm
    note_inferred(s, travel, size, True)
    tabular_times(u.table, u.steps, theta + m.N)
    memcpy(theta, m.residual, m.N * sizeof(double))
    simd.scaled_subtract(theta + m.N, m.diagonal, 1, m.N, theta)
    theta[2 * m.N] = intercept
    return 0


cdef int minimise_pieces(Solver* s, Schur* u) except -1 nogil:
    cdef Py_ssize_t j, polished = 0, q = u.table.q, size = u.table.size
    cdef double length
    memset(u.along, 0, size * sizeof(double))
    move_levels(s, u, 0)
    for _ in range(MOST_PIECES):
        if polished == POLISHING_STEPS or is_stationary(s, u):
            break
        update_complement(s, u)
        minimise_piece(s, u)
        for j in range(q):
            u.steps[j] = u.trial[j].w - u.terms[j].w
        memset(u.along, 0, size * sizeof(double))
        simd.dots(u.rows, size, u.steps, q, u.along)
        polished = polished + 1 if stays_on_piece(s, u) else 0
        length = 1 if polished else search_pieces(s, u)
        if not length:
            break
        for j in range(q):
            u.terms[j].w = u.trial[j].w if length == 1 else min(max(
                u.terms[j].w + length * u.steps[j], u.terms[j].lower), u.terms[j].upper)
        move_levels(s, u, length)
        spend(s.host, size * (2 * q + 50))
    return 0


cdef bint is_stationary(const Solver* s, const Schur* u) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(u.table.q):
        if should_enter(s, u.terms + j,
                        subgradient_slope(u.terms + j, u.correlation[j], s.l1_level, s.l2_level)):
            return False
    return True


cdef inline double best_value(const Solver* s, const Coordinate* c, double correlation,
                              double curvature) noexcept nogil:
    """Of one coefficient, with the others fixed. A tie does not enter."""
    cdef double l1 = s.l1_level * c.l1
    if not c.w and not should_enter(s, c, max(fabs(correlation) - l1, 0)):
        return 0
    return prox(c, correlation + curvature * c.w, l1, curvature + s.l2_level * c.l2)


cdef inline double level_at(const Solver* s, const Schur* u, Py_ssize_t j,
                            double length) noexcept nogil:
    return best_value(s, u.terms + j, u.correlation[j] - length * u.along[j], u.terms[j].square)


cdef void move_levels(const Solver* s, Schur* u, double length) noexcept nogil:
    """Follow a step of this length in the other coefficients, and update all correlations."""
    cdef Py_ssize_t j, q = u.table.q, size = u.table.size
    cdef double w
    for j in range(q, size):
        w = level_at(s, u, j, length)
        u.steps[j], u.terms[j].w = w - u.terms[j].w, w
        u.correlation[j] -= length * u.along[j] + u.rows[j][INTERCEPT] * u.steps[j]
    add_multiple(u.along, -length, q, u.correlation)
    simd.subtract(u.rows + q, size - q, u.steps + q, q, u.correlation)


cdef bint stays_on_piece(const Solver* s, const Schur* u) noexcept nogil:
    """Whether the whole step takes no level to or from its kink or a bound."""
    cdef Py_ssize_t j
    cdef const Coordinate* c
    cdef double w, low, high
    for j in range(u.table.q, u.table.size):
        c, w = u.terms + j, level_at(s, u, j, 1)
        low, high = smooth_range(c, c.w > 0, s.l1_level)
        if not (low < w < high if u.shares[j] else w == c.w):
            return False
    return True


cdef double search_pieces(const Solver* s, const Schur* u) noexcept nogil:
    """A length up to 1, at which the slope has all but vanished and not yet turned."""
    cdef double first = slope_along(s, u, 0), low = 0, high = 1, length = 1, slope
    for _ in range(MOST_BISECTIONS if first < 0 else 0):
        slope = slope_along(s, u, length)
        low, high = (length, high) if slope <= 0 else (low, length)
        if low == 1 or SCHUR_SLOPE * first <= slope <= 0:
            break
        length = (low + high) / 2
    return low


cdef double slope_along(const Solver* s, const Schur* u, double length) noexcept nogil:
    """The objective's, with the levels at their best. At a kink it is that within the step."""
    cdef Py_ssize_t j, q = u.table.q
    cdef const Coordinate* c
    cdef double w, side, slope = 0
    for j in range(q):
        c = u.terms + j
        w = u.trial[j].w if length == 1 else c.w + length * u.steps[j]
        side = w or c.w or u.steps[j]
        slope += u.steps[j] * (length * u.along[j] - u.correlation[j] + s.l2_level * c.l2 * w
                               + copysign(s.l1_level * c.l1, side))
    for j in range(q, u.table.size):
        slope += u.along[j] * (level_at(s, u, j, length) - u.terms[j].w)
    return slope


cdef int update_complement(Solver* s, Schur* u) except -1 nogil:
    cdef Py_ssize_t j, k, q = u.table.q
    cdef const Coordinate* c
    cdef double share
    for j in range(q, u.table.size):
        c = u.terms + j
        share = 1 / (c.square + s.l2_level * c.l2) if is_smooth(c, s.l1_level) else 0
        if share != u.shares[j]:
            for k in range(q):
                if u.rows[j][k]:
                    add_multiple(u.rows[j], (u.shares[j] - share) * u.rows[j][k], q,
                                 u.complement + k * q)
            u.shares[j] = share
            spend(s.host, q * q)
    return 0


cdef int minimise_piece(Solver* s, Schur* u) except -1 nogil:
    """Bring in the violators one by one, then take Newton steps on their face."""
    cdef Py_ssize_t j, face, q = u.table.q
    cdef Coordinate* c
    cdef bint has_grown
    cdef double w
    memcpy(u.trial, u.terms, q * sizeof(Coordinate))
    memcpy(u.trial_correlation, u.correlation, q * sizeof(double))
    for face in range(MOST_FACES):
        has_grown = False
        for j in range(q):
            c = u.trial + j
            if not is_smooth(c, s.l1_level) and should_enter(s, c, subgradient_slope(
                    c, u.trial_correlation[j], s.l1_level, s.l2_level)):
                w = best_value(s, c, u.trial_correlation[j],
                               max(u.complement[j * q + j], 0) + DEPENDENT * c.square)
                has_grown |= w != c.w
                move_trial(u, j, w)
        if face and not has_grown:
            break
        factor_face(s, u)
        while step_on_face(s, u):
            spend(s.host, 4 * q * q)
    return 0


cdef inline void move_trial(Schur* u, Py_ssize_t j, double w) noexcept nogil:
    """The piece is damped about its start, since factors' columns are dependent."""
    cdef double step = w - u.trial[j].w
    add_multiple(u.complement + j * u.table.q, -step, u.table.q, u.trial_correlation)
    u.trial_correlation[j] -= step * DEPENDENT * u.trial[j].square
    u.trial[j].w = w


cdef int factor_face(Solver* s, Schur* u) except -1 nogil:
    cdef Factor* factor = &u.factor
    cdef Py_ssize_t j, b, a = 0, q = u.table.q
    for j in range(q):
        if is_smooth(u.trial + j, s.l1_level):
            factor.columns[a], factor.rows[a] = j, factor.triangle + packed_row(a)
            factor.shifts[a] = s.l2_level * u.trial[j].l2 + DEPENDENT * u.trial[j].square
            for b in range(a + 1):
                factor.rows[a][b] = u.complement[j * q + factor.columns[b]]
            a += 1
    factor.size = a
    return eliminate(factor, s.model.rows, 0, a)


cdef bint step_on_face(const Solver* s, Schur* u) noexcept nogil:
    """Return whether a coefficient met its kink or a bound, and so has left the face."""
    cdef Factor* factor = &u.factor
    cdef Py_ssize_t a, blocker = -1
    cdef const Coordinate* c
    cdef double* steps = u.steps
    cdef double low, high, end, length = 1, stop = 0
    for a in range(factor.size):
        c = u.trial + factor.columns[a]
        steps[a] = (u.trial_correlation[factor.columns[a]] - s.l2_level * c.l2 * c.w
                    - copysign(s.l1_level * c.l1, c.w))
    simd.forward(factor.triangle, factor.size, &steps, 1)
    simd.backward(factor.triangle, factor.size, steps)
    for a in range(factor.size):
        c = u.trial + factor.columns[a]
        low, high = smooth_range(c, copysign(1, c.w) > 0, s.l1_level)
        end = high if steps[a] > 0 else low
        if steps[a] and (end - c.w) / steps[a] <= length:
            length, blocker, stop = (end - c.w) / steps[a], a, end
    for a in range(factor.size):
        c = u.trial + factor.columns[a]
        low, high = smooth_range(c, copysign(1, c.w) > 0, s.l1_level)
        move_trial(u, factor.columns[a],
                   stop if a == blocker else min(max(c.w + length * steps[a], low), high))
    if blocker >= 0:
        drop(factor, blocker, NULL)
    return blocker >= 0

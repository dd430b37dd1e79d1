"""A loss's quadratic model in Gram form, and the gap that it proves without reading X again.

docs/solver.md derives that gap. Vectors here have an entry for each of the panels' places.
"""


# A point at which the loss has been evaluated.
cdef struct Probe:
    Py_ssize_t index  # on the grid; -1 if the probe is not in use
    double alpha, gap
    double step, earlier_step  # dᵀGd towards the model's minimum, at the last two tries
    Findings found
    double* w
    double* correlation  # g
    double* linear  # g + G·w, which unlike w has no kinks along the path,
    int epoch  # and for which G
    double* next  # the w to evaluate next at this alpha
    Py_ssize_t tries
    bint is_certified


# ½ wᵀGw - linear·w, with G = XᵀH⁰X on some members, and the solver that minimises it.
cdef struct Surrogate:
    Panels panels
    Solver* solver
    PathOptions options
    Host host  # whose counts are not the path's
    Target target
    Design* design
    double* gram
    const double** gram_rows
    int* members
    Py_ssize_t n_members
    int epoch, single_failures
    double error  # the share of G by which its rounding can lower it
    double* diagonal  # of XᵀHX, for members and others
    double* linear
    double* scratch  # three vectors
    Factor trial


cdef int open_surrogate(Surrogate* u, Solver* s) except -1 nogil:
    """The intercept is one more unpenalised column."""
    lay_panels(&u.panels, s)
    cdef Py_ssize_t j, column, size = u.panels.size
    cdef double* factors = zeros(s.pool, 9 * size)
    cdef double* lower = factors + size
    cdef double* upper = factors + 2 * size
    u.diagonal, u.linear, u.target.xy = factors + 3 * size, factors + 4 * size, factors + 5 * size
    u.scratch, u.gram = factors + 6 * size, zeros(s.pool, size * size)
    u.gram_rows = <const double**> allocate(s.pool, size * sizeof(double*))
    u.members, u.design = integers(s.pool, size), gram_design(u.gram, size, s.pool)
    for j in range(size):
        lower[j], upper[j] = -INFINITY, INFINITY
    for j in range(u.panels.n_columns):
        column = u.panels.columns[j]
        factors[j] = s.options.factors[column] if s.options.factors else 1
        lower[j], upper[j] = lower_bound(s, column), upper_bound(s, column)
        u.design.variance[j] = s.design.variance[column]
    u.options = s.options[0]
    u.options.loss, u.options.factors, u.options.max_iter = NULL, factors, MOST_MODEL_STEPS
    if s.has_bounds:
        u.options.lower, u.options.upper = lower, upper
    u.host.threads, u.host.scheduler = 1, s.host.scheduler
    u.solver = open_solver(u.design, &u.options, s.pool, &u.host)
    return 0


cdef int start_surrogate(Surrogate* u, Solver* s) except -1 nogil:
    cdef Py_ssize_t j
    for j in range(u.panels.size):
        u.diagonal[j] = s.hessian.scale * square_at(u, s, j)
    u.n_members, u.single_failures = 0, 0 if is_on(SINGLE_HESSIAN) else MOST_SINGLE_FAILURES
    return start_panels(&u.panels, s)


cdef inline double square_at(const Surrogate* u, const Solver* s, Py_ssize_t j) noexcept nogil:
    return s.design.weighting.square[u.panels.columns[j]] if j < u.panels.n_columns else 1


cdef inline double score_at(const Surrogate* u, const Probe* probe, Py_ssize_t j,
                            double travel) noexcept nogil:
    """The most that a column outside can score, after a step with this √(dᵀGd)."""
    cdef double g = probe.correlation[j], most = travel * sqrt(u.diagonal[j])
    return max(dual_score(g + most, lower_bound(u.solver, j), upper_bound(u.solver, j)),
               dual_score(g - most, lower_bound(u.solver, j), upper_bound(u.solver, j)))


cdef void choose_members(Surrogate* u, const Probe* probe, double allowed) noexcept nogil:
    """Add the columns that may soon enter, and so many of the next best that this is seldom."""
    cdef Py_ssize_t j, a = 0, wanted = 0, support = 0, size = u.panels.size
    cdef double* scores = u.scratch
    cdef double level = MEMBER_LEVEL * probe.alpha * u.options.l1_ratio, least = 0
    for j in range(size):
        scores[j] = INFINITY
        if a < u.n_members and u.members[a] == j:
            a += 1
        elif u.solver.l1[j] and not probe.w[j]:
            scores[j] = score_at(u, probe, j, 2 * sqrt(allowed)) / u.solver.l1[j]
        wanted, support = wanted + (not scores[j] < level), support + (probe.w[j] != 0)
    wanted = max(wanted, max(2 * support, LEAST_MEMBERS))
    if wanted < MOST_MEMBERS * size:
        memcpy(scores + size, scores, size * sizeof(double))
        least = kth_largest(scores + size, size, wanted)
    u.n_members = 0
    for j in range(size):
        u.members[u.n_members] = j
        u.n_members += not scores[j] < least


cdef int renew_surrogate(Surrogate* u, Solver* s, const double* w, bint drops_rows) except -1 nogil:
    """Take the Hessian at w. Rows of little weight in it would soon be its most outdated ones."""
    cdef Panels* P = &u.panels
    cdef Py_ssize_t j
    for j in range(P.size):
        P.units[j] = 1 / sqrt(max(u.diagonal[j], LEAST_CURVATURE * square_at(u, s, j)) + DBL_MIN)
    P.least_leverage = LEAST_LEVERAGE * u.n_members if drops_rows else 0
    P.is_single, u.error = u.single_failures < MOST_SINGLE_FAILURES, SINGLE_SHARE
    if P.is_single:
        form_hessian(P, w, u.members, u.n_members, u.gram, u.diagonal)
    if not (P.is_single and outweighs_rounding(u)):
        u.single_failures, P.is_single, u.error = u.single_failures + P.is_single, False, 0
        form_hessian(P, w, u.members, u.n_members, u.gram, u.diagonal)
    u.epoch += 1
    cdef Solver* inner = u.solver
    for j in range(P.size):
        u.design.weighting.square[j] = u.gram[j * P.size + j]
    u.target.square = 2 * s.null.loss
    start_target(inner, &u.target)
    start_methods(inner, MOST_MODEL_STEPS)  # so that Newton steps solve it to rounding
    admit_all(inner, False)
    admit_all(inner, True)
    inner.null.objective, inner.effort.slack = 0, SURROGATE_GAP * allowed_gap(s)
    for j in range(inner.size):
        inner.coordinates[j].w = w[inner.columns[j]]
    multiply_gram(u, w, NULL, 1, u.linear)
    return 0


cdef int outweighs_rounding(Surrogate* u) except -1 nogil:
    """Whether G, rounded to single precision, is positive definite by a wide enough margin."""
    cdef Factor* factor = &u.trial
    cdef const double* units = u.panels.units
    cdef Py_ssize_t a, b, j, k = u.n_members
    cdef double trace = 0
    make_room(factor, &u.solver.by_gram, k)
    for a in range(k):
        j, factor.rows[a], factor.shifts[a] = u.members[a], factor.triangle + packed_row(a), 0
        for b in range(a + 1):
            factor.rows[a][b] = (u.gram[j * u.panels.size + u.members[b]] * units[j]
                                 * units[u.members[b]])
        trace += factor.rows[a][a]
    for a in range(k):  # the 1 covers underflow
        factor.rows[a][a] -= SINGLE_ROUNDING * (trace + 1) / SINGLE_SHARE
    eliminate(factor, &u.solver.by_gram, 0, k)
    for a in range(k):
        if not 0 < factor.rows[a][a] < INFINITY:
            return False
    return True


cdef void multiply_gram(Surrogate* u, const double* w, const double* start, double sign,
                        double* out) noexcept nogil:
    """out = start + sign · G·w"""
    cdef Py_ssize_t j, count = 0, size = u.panels.size
    cdef double* steps = u.scratch + 2 * size
    for j in range(size):
        u.gram_rows[count], steps[count] = u.gram + j * size, -sign * w[j]
        count += w[j] != 0
        out[j] = start[j] if start else 0
    simd.subtract(u.gram_rows, count, steps, size, out)


cdef const double* linear_term(Surrogate* u, Probe* probe) noexcept nogil:
    if probe.epoch != u.epoch:
        probe.epoch = u.epoch
        multiply_gram(u, probe.w, probe.correlation, 1, probe.linear)
    return probe.linear


cdef int minimise_surrogate(Surrogate* u, const double* linear, double alpha,
                            double* out) except -1 nogil:
    cdef Solver* inner = u.solver
    cdef Py_ssize_t j
    for j in range(u.panels.size):
        inner.by_gram.values[j] += linear[j] - u.linear[j]
        u.linear[j], out[j] = linear[j], 0
    inner.by_gram.scalar = u.target.square
    if alpha > inner.alpha and inner.l2_level:  # a factor's L2 term may only be too large
        clear(inner, &inner.support)
    set_alpha(inner, alpha)
    refresh_correlation(inner)
    measure(inner)
    solve_point(inner, alpha, alpha, 0)
    for j in range(inner.size):
        out[inner.columns[j]] = inner.coordinates[j].w
    return 0


cdef double surrogate_penalty(const Surrogate* u, const double* w, double alpha) noexcept nogil:
    cdef double total = 0, ratio = u.options.l1_ratio
    cdef Py_ssize_t j
    for j in range(u.panels.size):
        total += u.solver.l1[j] * fabs(w[j]) * (
            ratio + (1 - ratio) * column_scale(u.solver, j) * fabs(w[j]) / 2)
    return alpha * total


cdef int bound_gap(Surrogate* u, Probe* probe, double allowed) except -1 nogil:
    """Set the probe's `next` to the model's minimum, and its gap.

    Return whether some column outside violates optimality, or might even after a short step.
    """
    cdef Solver* inner = u.solver
    cdef Py_ssize_t j, size = u.panels.size
    cdef double* d = u.scratch
    cdef double* v = u.scratch + size
    cdef double q = 0, length = 0, inflation = 1 / (1 - u.error)
    cdef bint is_outgrown = False
    minimise_surrogate(u, linear_term(u, probe), probe.alpha, probe.next)
    for j in range(size):
        d[j] = probe.next[j] - probe.w[j] if inner.position[j] >= 0 else 0
        length += (d[j] / u.panels.units[j]) ** 2
    multiply_gram(u, d, NULL, 1, v)
    q = max(simd.dot(d, v, size), 0) * inflation
    probe.earlier_step, probe.step = probe.step, q
    cdef double rho = probe.found.reach * sqrt(length) * inflation
    probe.gap = probe.found.ratio * q * (1 + rho) / 2 if rho < 1 else INFINITY
    for j in range(size):
        v[j] = probe.correlation[j] - v[j]
        if inner.position[j] < 0 and (
                probe.w[j] or not score_at(u, probe, j, sqrt(q)) <= inner.l1_level * inner.l1[j]):
            probe.gap = INFINITY
            is_outgrown |= (score_at(u, probe, j, sqrt(min(q, allowed)))
                            > inner.l1_level * inner.l1[j])
    probe.gap += penalty_gap(inner, probe, v)
    return is_outgrown


cdef double penalty_gap(const Solver* inner, const Probe* probe, double* v) noexcept nogil:
    """The members' part of the gap at the correlations v, with the price of scaling them."""
    cdef Coordinate c
    cdef double t = 1, gap = 0, l1, noise
    cdef Py_ssize_t i, j
    for i in range(inner.size):
        c, j = inner.coordinates[i], inner.columns[i]
        l1, noise = inner.l1_level * c.l1, NOISE_MARGIN * inner.certificate.noise * c.norm
        v[j] = copysign(min(fabs(v[j]), max(fabs(v[j]) - noise, l1)), v[j])
        gap += 2 * noise * fabs(probe.w[j])
        if (t * fabs(v[j]) > l1 and (c.upper if v[j] > 0 else -c.lower) == INFINITY
                and inner.l2_level * c.l2 == 0):
            t = l1 / fabs(v[j])
    for i in range(inner.size):
        c, j = inner.coordinates[i], inner.columns[i]
        c.w = probe.w[j]
        gap += fenchel_gap(&c, t * v[j], inner.l1_level * c.l1, inner.l2_level * c.l2)
    return max(gap, 0) + (1 - t + DBL_EPSILON) * fabs(probe.found.loss)

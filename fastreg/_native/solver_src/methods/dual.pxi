"""Semismooth Newton steps on the dual (Li, Sun and Toh 2018), for a support far larger than n.

A trial residual θ implies coefficients: each column's prox of v = X.T @ θ. The solution is
the θ that equals the residual r of its own coefficients. With A the columns whose prox is smooth,

    (I + X[:, A] @ diag(1 / l2[A]) @ X[:, A].T) @ d = r - θ

is a Newton step on the dual, which is concave and has no constraints. So any number of columns may
enter or leave in one step. An unpenalised column has no L2 term, so it gets a faint one about
where it stands: a proximal point step (Rockafellar 1976), which `project` finishes.
"""

cdef enum:
    OUTER_PANEL = 8  # outer products added at a time
    MOST_DUAL_STEPS = 100
    MOST_TRIALS = 12


cdef struct Dual:
    System system
    double proximal_l2  # of an unpenalised column, over its squared norm
    Py_ssize_t failures  # rounds that gained nothing
    # The rest last for one round.
    double* room
    Residual rows  # scratch, for the storage to work on
    # One value for each row, times the root of its weight.
    double* start  # the solver's residual
    double* theta
    double* residual
    double* direction
    double* buffer
    double* panel
    # One for each column of the working set.
    double* v
    double* v_direction
    double* w
    double* l2
    double travel  # Σ |change of w|·‖x‖ so far, the scale of the trial residual's rounding


cdef int dual_round(Solver* s, const Round* round) except -1 nogil:
    """Minimise over the working set, whose correlation must be up to date."""
    cdef Dual* dual = s.dual
    cdef Py_ssize_t row, changes, n = s.design.weighting.count
    cdef double error, earlier = INFINITY, magnification = open_dual(s, dual)
    for _ in range(min(steps_left(s), MOST_DUAL_STEPS)):
        changes = follow_support(s, dual)
        for row in range(n):
            dual.direction[row] = dual.residual[row] - dual.theta[row]
        error = simd.dot(dual.direction, dual.direction, n) / 2
        if earlier < INFINITY and (magnification * error <= round.target_gap
                                   or not changes and 4 * error >= earlier):
            break
        earlier = error
        take_dual_step(s, dual)
        s.n_iter += 1
        tally(s.host, DUAL_STEPS, 1)
    if not dual.travel < FARTHEST_TRIAL * s.certificate.rounding_scale:
        restart_trial(s, dual)
    dual.failures += not keep_if_better(s, dual)
    return certify(s)


cdef double open_dual(Solver* s, Dual* dual) except -1 nogil:
    """Return the most by which the gap at r can exceed that at θ, which is ‖r - θ‖² / 2."""
    cdef Py_ssize_t i, n = round_up(s.design.weighting.count, 8), m = s.size
    cdef double wanted = 0, found = 0, trace = 0
    cdef const Coordinate* c
    cdef size_t size = ((5 + OUTER_PANEL) * n + s.residual.size) * sizeof(double)
    reserve(s.pool, &dual.room, size + 4 * m * sizeof(double))
    cdef double* at = <double*> memset(dual.room, 0, size)
    dual.theta, dual.residual, dual.direction = at, at + n, at + 2 * n
    dual.start, dual.buffer, dual.panel = at + 3 * n, at + 4 * n, at + 5 * n
    dual.rows, dual.travel = s.residual[0], 0
    dual.rows.values = dual.panel + OUTER_PANEL * n
    at = dual.rows.values + dual.rows.size
    dual.v, dual.v_direction, dual.w, dual.l2 = at, at + m, at + 2 * m, at + 3 * m
    for i in range(m):
        c = s.coordinates + i
        trace += c.norm * c.norm / c.l2 if c.l2 else 0
        if is_smooth(c, s.l1_level):
            wanted += penalty_at(c, c.w, s.l1_level, 2 * s.l2_level)
            found += c.w * s.correlation[i]
    if not dual.system.factor.size:  # the factor holds these terms, so they stay as long as it does
        dual.proximal_l2 = PROXIMAL_L2 / trace
    # Scaled by the fall in alpha, the last residual implies the last coefficients.
    cdef double scale = wanted / found if 0 < wanted < found else 1
    s.residual.ops.extract(s.residual, dual.start)
    times_roots(&s.design.weighting, dual.start, dual.start)
    rescale(dual.start, scale, n, dual.theta)
    for i in range(m):
        c = s.coordinates + i
        dual.v[i], dual.l2[i] = scale * s.correlation[i], c.l2 or dual.proximal_l2 * c.square
    restart_trial(s, dual)
    return 1 + trace / s.l2_level


cdef void assign_weighted(Residual* r, const double* v, double* buffer) noexcept nogil:
    cdef const Weighting* rows = r.weighting
    cdef Py_ssize_t i
    for i in range(rows.count):
        buffer[i] = v[i] / max(rows.roots[i] if rows.roots else rows.root, DBL_MIN)
    r.ops.assign(r, buffer)


cdef int weighted_image(Dual* dual, Entries steps, double* out) except -1 nogil:
    image(&dual.rows, steps, out)
    times_roots(dual.rows.weighting, out, out)
    return 0


cdef int restart_trial(Solver* s, Dual* dual) except -1 nogil:
    """Go from the solver's coefficients straight to those that v implies."""
    cdef Py_ssize_t i
    memcpy(dual.residual, dual.start, s.design.weighting.count * sizeof(double))
    for i in range(s.size):
        dual.w[i] = s.coordinates[i].w
    return respond(s, dual)


cdef inline double response(const Solver* s, const Dual* dual, Py_ssize_t i,
                            double v) noexcept nogil:
    cdef const Coordinate* c = s.coordinates + i
    cdef double l2 = s.l2_level * dual.l2[i]
    return prox(c, v if c.l2 else v + l2 * c.w, s.l1_level * c.l1, l2)


cdef int respond(Solver* s, Dual* dual) except -1 nogil:
    """Bring the trial coefficients and their residual in line with v."""
    cdef Entries moves = no_entries(s)
    cdef Py_ssize_t i
    cdef double w
    for i in range(s.size):
        w = response(s, dual, i, dual.v[i])
        push(&moves, s.columns[i], w - dual.w[i], w != dual.w[i])
        dual.travel += fabs(w - dual.w[i]) * s.coordinates[i].norm
        dual.w[i] = w
    weighted_image(dual, moves, dual.buffer)
    add_multiple(dual.buffer, 1, s.design.weighting.count, dual.residual)
    return 0


cdef Py_ssize_t follow_support(Solver* s, Dual* dual) except -1 nogil:
    """Make the factor's Gram matrix Σ x xᵀ / l2 over the smooth columns. Count the changes."""
    cdef Factor* factor = &dual.system.factor
    cdef double signs[OUTER_PANEL]
    cdef double step
    cdef Coordinate* c
    cdef Py_ssize_t i, waiting = 0, changes = 0, n = s.design.weighting.count
    cdef Py_ssize_t stride = round_up(n, 8)
    cdef bint smooth
    if not factor.size:
        make_room(factor, s.residual, n)
        memset(factor.gram, 0, packed_row(n) * sizeof(double))
        factor.size = n
    for i in range(s.size):
        c = s.coordinates + i
        smooth = (dual.w[i] != 0 or not s.l1_level * c.l1) and c.lower < dual.w[i] < c.upper
        if smooth != (c.factored & dual.system.flag != 0):
            c.factored ^= dual.system.flag
            step = -1 / sqrt(dual.l2[i])
            weighted_image(dual, Entries(columns=s.columns + i, values=&step, count=1),
                           dual.panel + waiting * stride)
            signs[waiting] = 1 if smooth else -1
            waiting, changes = waiting + 1, changes + 1
        if waiting == OUTER_PANEL or (waiting and i == s.size - 1):
            add_outer_products(factor, dual.panel, stride, signs, waiting)
            spend(s.host, waiting * s.residual.outer_cost)
            waiting, dual.system.l2_level = 0, 0
    return changes


cdef void add_outer_products(Factor* factor, const double* panel, Py_ssize_t stride,
                             const double* signs, Py_ssize_t m) noexcept nogil:
    cdef const double* columns[OUTER_PANEL]
    cdef double steps[OUTER_PANEL]
    cdef Py_ssize_t row, c
    for c in range(m):
        columns[c] = panel + c * stride
    for row in range(factor.size):
        for c in range(m):
            steps[c] = -signs[c] * columns[c][row]
        simd.subtract(columns, m, steps, row + 1, factor.gram + packed_row(row))


cdef int take_dual_step(Solver* s, Dual* dual) except -1 nogil:
    """Move θ along the Newton step, given r - θ in dual.direction."""
    cdef Factor* factor = &dual.system.factor
    cdef Py_ssize_t i, n = factor.size
    if dual.system.l2_level != s.l2_level:
        for i in range(n):
            factor.shifts[i] = s.l2_level
        refactor(factor, s.residual)
        dual.system.l2_level = s.l2_level
    simd.forward(factor.triangle, n, &dual.direction, 1)
    cdef double slope = s.l2_level * simd.dot(dual.direction, dual.direction, n)
    simd.backward(factor.triangle, n, dual.direction)
    for i in range(n):
        dual.direction[i] *= s.l2_level
    assign_weighted(&dual.rows, dual.direction, dual.buffer)
    dual.rows.ops.dots(&dual.rows, s.columns, s.size, dual.v_direction)
    cdef double length = dual_line_search(s, dual, slope)
    for i in range(n):
        dual.theta[i] += length * dual.direction[i]
    for i in range(s.size):
        dual.v[i] += length * dual.v_direction[i]
    return respond(s, dual)


cdef double dual_line_search(const Solver* s, const Dual* dual, double first_slope) noexcept nogil:
    """A length near the dual's maximum along the step, by Newton's method on its slope."""
    cdef double square = simd.dot(dual.direction, dual.direction, s.design.weighting.count)
    cdef double length = 1, slope, curvature, u, w
    cdef const Coordinate* c
    cdef Py_ssize_t i
    for _ in range(MOST_TRIALS):
        slope, curvature = first_slope - length * square, square
        for i in range(s.size):
            c, u = s.coordinates + i, dual.v_direction[i]
            w = response(s, dual, i, dual.v[i] + length * u)
            slope -= u * (w - dual.w[i])
            if w and c.lower < w < c.upper:
                curvature += u * u / (s.l2_level * dual.l2[i])
        if not slope < -first_slope / 4:
            break
        length = max(length + slope / curvature, length / 16)
    return length


cdef bint keep_if_better(Solver* s, Dual* dual) noexcept nogil:
    """Only the dual improves at every step, so a round cut short may have nothing to offer."""
    cdef Residual* r = s.residual
    cdef double before = r.ops.square(r) / 2
    cdef double after = simd.dot(dual.residual, dual.residual, r.weighting.count) / 2
    cdef Py_ssize_t i
    for i in range(s.size):
        before += penalty_at(s.coordinates + i, s.coordinates[i].w, s.l1_level, s.l2_level)
        after += penalty_at(s.coordinates + i, dual.w[i], s.l1_level, s.l2_level)
    if not after <= before + 8 * s.certificate.rounding:
        return False
    assign_weighted(r, dual.residual, dual.buffer)
    for i in range(s.size):
        s.coordinates[i].w = dual.w[i]
    return True


cdef bint dual_applies(const Solver* s) noexcept nogil:
    cdef Py_ssize_t n = s.design.weighting.count
    return (s.l2_level and n < expected_support(s) and n <= MAX_FACTOR and s.penalty.is_separable
            and s.residual.outer_cost < INFINITY and s.dual.failures <= MOST_DUAL_FAILURES
            and is_on(DUAL))


cdef double dual_cost(const Solver* s, bint with_factoring) noexcept nogil:
    cdef double k = expected_support(s), n = s.design.weighting.count
    cdef bint is_new = with_factoring and not s.dual.system.factor.size
    return in_sweeps(s, DUAL_PASSES * k * s.residual.column_cost + n * n * n / DUAL_CHOLESKY_SPEED
                     + (k if is_new else s.effort.growth) * s.residual.outer_cost, k)


cdef void start_dual(Solver* s) noexcept nogil:
    cdef System* system = &s.dual.system
    system.flag, system.factor.keeps_gram = 4, True
    system.l2_level, system.factor.size, s.dual.failures = 0, 0, 0


cdef Method dual_newton = Method(
    applies=dual_applies, take_round=dual_round, is_newton=True, cost=dual_cost, start=start_dual,
    learn=NULL)

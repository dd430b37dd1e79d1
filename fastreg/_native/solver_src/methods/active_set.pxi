"""Rounds of the active-set method, whose factor follows the support along the whole path."""


cdef int active_set_round(Solver* s, const Round* round) except -1 nogil:
    """Bring in the worst violators, and minimise over them and the support."""
    cdef System* system = &s.support
    cdef Py_ssize_t row
    cdef bint same_support = s.n_iter and not s.certificate.entering and s.hessian.is_constant
    drop_fixed(s, system)
    if needs_refactor(s, system):
        for row in range(system.factor.size):
            system.factor.shifts[row] = shift(s, coordinate_of(s, system.factor.columns[row]))
        refactor(&system.factor, s.products)
        system.l2_level, system.extra_solves = s.l2_level, 0
    append_smooth(s, system, False)

    cdef Py_ssize_t before = system.factor.size
    cdef Py_ssize_t limit = max(s.active_set.admissions, 4 + before // 16)
    reserve(s.pool, &s.active_set.room, s.size * sizeof(double))
    append(s, system, list_violators(s, expected_correlation(s, round),
                                     min(limit, MAX_FACTOR - before)))
    drop_duplicates(s, system, before)
    cdef Py_ssize_t steps = active_set_steps(s, system, steps_left(s), round.target_gap)
    s.n_iter += steps
    # Far from the solution nearly all that enter stay, and larger batches save passes over X.
    s.active_set.admissions = (2 * limit if 4 * (system.factor.size - before) >= 3 * limit
                               else limit // 2)
    if same_support or round.stalls >= TRY_PRECISION:
        polish(s, system)
    return certify(s)


cdef bint needs_refactor(const Solver* s, const System* system) noexcept nogil:
    """Once the extra solves have cost as much as a new factor would."""
    cdef Py_ssize_t k = system.factor.size
    return system.l2_level > s.l2_level and k and (
        k <= EXACT_SUPPORT or system.extra_solves > k // COLUMNS_PER_SOLVE
        or system.l2_level > STALEST_L2 * s.l2_level or not is_on(STALE_FACTOR))


cdef Entries list_violators(Solver* s, const double* correlation, Py_ssize_t limit) noexcept nogil:
    """The `limit` columns outside the factor that most need to move."""
    cdef Entries violators = no_entries(s), worst = violators
    cdef Py_ssize_t i
    cdef double slope, least
    cdef Coordinate* c
    for i in range(s.size):
        c = s.coordinates + i
        if c.factored & s.support.flag or (not c.w and fabs(correlation[i]) <= s.l1_level * c.l1):
            continue
        slope = subgradient_slope(c, correlation[i], s.l1_level, s.l2_level)
        if should_enter(s, c, slope):
            c.enters_upwards = slope > 0
            push(&violators, s.columns[i], fabs(slope) / c.norm, True)
    if violators.count <= limit or limit <= 0:
        return violators if limit > 0 else worst
    memcpy(s.active_set.room, violators.values, violators.count * sizeof(double))
    least = kth_largest(s.active_set.room, violators.count, limit)
    for i in range(violators.count):  # ties enter together, within reason
        push(&worst, violators.columns[i], violators.values[i],
             violators.values[i] >= least and worst.count < 2 * limit)
    return worst


cdef void drop_duplicates(Solver* s, System* system, Py_ssize_t first_new) noexcept nogil:
    """Remove newcomers that only repeat other newcomers, which keeps a lasso's support small."""
    cdef Py_ssize_t row
    for row in range(system.factor.size - 1, first_new, -1):
        if repeats_newcomers(s, &system.factor, row, first_new):
            remove(s, system, row, NULL)


cdef inline bint repeats_newcomers(const Solver* s, const Factor* factor, Py_ssize_t row,
                                   Py_ssize_t first_new) noexcept nogil:
    cdef double norm = coordinate_of(s, factor.columns[row]).norm
    cdef double least = DEPENDENT * norm ** 2 * s.hessian.scale
    return pivot(factor, row, row) < least < pivot(factor, row, first_new)


cdef double active_set_cost(const Solver* s, bint with_factoring) noexcept nogil:
    cdef double k = expected_support(s)
    cdef bint is_renewed = not s.hessian.is_constant  # with each Hessian
    if k >= MAX_FACTOR:
        return INFINITY
    cdef double work = (NEWTON_PASSES * k * s.residual.column_cost
                        + (NEWTON_SOLVES + k / COLUMNS_PER_DROP) * k * k)
    work += s.effort.growth * k * s.products.cross_cost
    if with_factoring and not (is_renewed and s.effort.newton_took_over):
        work += factoring_cost(s, k, min(s.support.factor.size, k))
    if is_renewed:
        work += factoring_cost(s, k, 0) * (COLD_HESSIANS - 1 if s.effort.is_cold
                                           else 1 / HESSIAN_LIFE)
    return in_sweeps(s, work, k)


cdef bint active_set_applies(const Solver* s) noexcept nogil:
    return is_separable(s) and is_on(NEWTON)


cdef void start_active_set(Solver* s) noexcept nogil:
    s.active_set.admissions = 0


cdef Method active_set = Method(
    applies=active_set_applies, take_round=active_set_round, is_newton=True, cost=active_set_cost,
    start=start_active_set, learn=NULL)

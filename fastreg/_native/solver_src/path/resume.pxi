"""One alpha for a new y, or for new moments, on the working set and the factor of the last solve."""


cdef int resume(Solver* s, Target* target, const Solution* start, double alpha, Kept kept,
                Output* out) except -1 nogil:
    """Append the point. A solver that has raised an error must be told to keep nothing."""
    cdef Solution guess = start[0]
    cdef bint is_new = kept == NEW_COLUMNS
    cdef bint resumes = (kept != NOTHING and start.count > 0 and alpha > 0 and may_resume(s)
                         and (not is_new or renew_columns(s)))
    if resumes:
        begin_again(s, target, alpha)
        is_new = is_new or improve_start(s, &guess, alpha)
    if not (resumes and take_over(s, &guess, alpha) and beats_null_fit(s)):
        solve_path(s, target, &alpha, 1, start if start.count else NULL, False, out)
        return 0
    if is_new:
        renew_factor(s)
    if s.support.factor.size and s.size <= RESUMED_COLUMNS and not s.screen.is_on:
        guess_certificate(s)
    else:
        measure(s)
    tally(s.host, RESUMED, 1)
    solve_point(s, alpha, alpha, 0)
    write_point(out, s)
    return 0


cdef inline bint may_resume(const Solver* s) noexcept nogil:
    """Whether the null fit is known without a solve, and no method's state depends on y."""
    return (s.hessian.is_constant and s.penalty == &elastic_net and not s.n_unpenalised
            and not s.options.relax and is_on(RESUMING))


cdef int begin_again(Solver* s, Target* target, double alpha) except -1 nogil:
    """Stand at the null fit of a new target."""
    cdef Py_ssize_t i
    for i in range(s.size):
        s.coordinates[i].w = 0
    s.target = target
    s.datafit.start(s)
    s.null.objective, s.certificate.rounding_scale = s.null.loss, s.null.y_norm
    s.inferred.error = -1
    s.effort.threshold, s.effort.is_lone = INFINITY, True
    start_methods(s, FIRST_SWEEPS)
    if alpha * (1 - s.options.l1_ratio) > s.l2_level:  # the factor's diagonal must not be too small
        s.support.l2_level = INFINITY
    if s.screen.is_on and s.design.gram and s.design.p <= RESUMED_COLUMNS:
        admit_the_rest(s)
    return 0


cdef bint beats_null_fit(Solver* s) noexcept nogil:
    s.certificate.loss = s.residual.ops.square(s.residual) / 2
    s.certificate.objective = s.certificate.loss + penalty_value(s)
    return s.certificate.objective < s.null.objective


cdef void guess_certificate(Solver* s) noexcept nogil:
    """Enough of one for a Newton step, which ends with a true one."""
    s.certificate.support, s.certificate.entering = s.support.factor.size, 0
    s.certificate.gap, s.certificate.noise = INFINITY, correlation_noise(s, s.certificate.loss)


cdef int admit_the_rest(Solver* s) except -1 nogil:
    cdef Entries absent = no_entries(s)
    cdef int j
    for j in range(s.design.p):
        push(&absent, j, 0, s.position[j] < 0 and can_move(s, j))
    s.screen.is_on = False
    return admit(s, absent)


cdef bint renew_columns(Solver* s) noexcept nogil:
    """Take the columns' new norms. Return whether the same ones can move as before."""
    cdef const double* square = s.design.weighting.square
    cdef Coordinate* c
    cdef Py_ssize_t j
    for j in range(s.design.p):
        if s.position[j] >= 0:
            c = coordinate_of(s, j)
            c.square, c.norm = square[j], sqrt(square[j])
            if not c.square:
                return False
        elif square[j] and not (s.screen.is_on and s.screen.bound[j] >= 0):
            return False
    return True


cdef int renew_factor(Solver* s) except -1 nogil:
    """Factor a small support all at once, which is quicker than adding its columns one by one."""
    cdef Factor* factor = &s.support.factor
    cdef Entries free = no_entries(s)
    cdef Py_ssize_t i, row
    cdef Coordinate* c
    clear(s, &s.support)
    for i in range(s.size):
        push(&free, s.columns[i], 0, s.coordinates[i].w != 0)
    if not 0 < free.count <= SMALL_SIDE:
        return 0
    make_room(factor, s.products, free.count)
    reserve(s.pool, &factor.gram, packed_row(factor.capacity) * sizeof(double))
    for row in range(free.count):
        c = coordinate_of(s, free.columns[row])
        c.factored |= s.support.flag
        factor.columns[row], factor.shifts[row] = free.columns[row], shift(s, c)
        factor.rows[row] = factor.gram + packed_row(row)
    factor.size, s.support.l2_level, s.support.extra_solves = free.count, s.l2_level, 0
    s.products.ops.cross(s.products, factor.columns, 0, factor.size, factor.rows)
    return refactor(factor, s.products)

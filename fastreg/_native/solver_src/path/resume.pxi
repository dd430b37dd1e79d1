"""One alpha for a new y, or for new moments, on the working set and the factor of the last solve."""


cdef int resume(Solver* s, Target* target, const Solution* start, double alpha, Kept kept,
                Output* out) except -1 nogil:
    """Append the point. A solver that has raised an error must be told to keep nothing."""
    cdef Solution guess = start[0]
    if kept == NOTHING:
        s.target = NULL
    if settle(s, target, &guess, alpha, kept, out):
        return 0
    cdef bint resumes = (s.target != NULL and guess.count > 0 and alpha > 0 and may_resume(s)
                         and (kept == SAME_COLUMNS or renew_columns(s)))
    if resumes:
        begin_again(s, target, alpha)
        resumes = take_over(s, &guess, alpha)
        measure(s)
    if not (resumes and s.certificate.objective < s.null.objective):
        solve_path(s, target, &alpha, 1, &guess if guess.count else NULL, False, out)
        return 0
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
    return 0


cdef bint renew_columns(Solver* s) noexcept nogil:
    """Drop the factor, and take the new norms. Return whether the same ones can move as before."""
    cdef const double* square = s.design.weighting.square
    cdef Coordinate* c
    cdef Py_ssize_t j
    clear(s, &s.support)
    for j in range(s.design.p):
        if s.position[j] >= 0:
            c = coordinate_of(s, j)
            c.square, c.norm = square[j], sqrt(square[j])
            if not c.square:
                return False
        elif square[j] and not (s.screen.is_on and s.screen.bound[j] >= 0):
            return False
    return True

"""Make the residual orthogonal to the unpenalised columns, as a dual point must be.

This is least squares with iterative refinement (Björck 1967), by a factor or conjugate gradients.
"""


cdef int project(Solver* s) except -1 nogil:
    cdef System* system = &s.unpenalised if s.alpha else &s.support
    cdef double loss, worst, earlier = INFINITY
    cdef Entries free
    cdef bint by_factor = False
    if s.alpha and not s.n_unpenalised:
        return 0
    for _ in range(MOST_REFINEMENTS):
        if centres_implicitly(s):
            recentre(s, s.residual)
        free = list_unpenalised(s)
        worst, loss = steepest_slope(s, free), s.residual.ops.square(s.residual) / 2
        if worst <= correlation_noise(s, loss) or (loss <= s.null.resolution
                                                   and s.hessian.is_constant):
            break
        if not by_factor and projects_by_factor(s, system, free.count):
            by_factor, earlier = True, INFINITY
        if not by_factor:
            project_iteratively(s, system, free, 2 * worst > earlier)
            earlier = worst
            continue
        drop_fixed(s, system)
        append_smooth(s, system, True)
        if 4 * worst <= earlier:
            earlier = worst
            active_set_steps(s, system, system.factor.size + 1, INFINITY)
            continue
        if not (use_rows(s) or polish(s, system)):
            break
        earlier = INFINITY
    return 0


cdef bint projects_by_factor(const Solver* s, const System* system, double k) noexcept nogil:
    """Many unpenalised columns, such as one-hot ones, may be nearly orthogonal."""
    cdef double cost = factoring_cost(s, k, min(system.factor.size, k))
    return k <= EXACT_SUPPORT or k <= MAX_FACTOR and s.unpenalised.regret >= cost


cdef Entries list_unpenalised(Solver* s) noexcept nogil:
    """Those that are off their bounds."""
    cdef Entries free = no_entries(s)
    cdef Py_ssize_t i
    cdef const Coordinate* c
    for i in range(s.size):
        c = s.coordinates + i
        push(&free, s.columns[i], 0, is_unpenalised(s, c) and is_smooth(c, 0) and c.norm != 0)
    return free


cdef double steepest_slope(Solver* s, Entries listed) except -1 nogil:
    """Refresh the correlations of the listed columns, and return the largest over its norm."""
    cdef double worst = 0, scale = s.null.y_norm
    cdef const Coordinate* c
    cdef Py_ssize_t i
    cdef int j
    correlate(s.residual, listed)
    for i in range(listed.count):
        j = listed.columns[i]
        c = coordinate_of(s, j)
        s.correlation[s.position[j]] = listed.values[i]
        worst = max(worst, fabs(listed.values[i]) / c.norm)
        scale += fabs(c.w) * (c.norm + fabs(s.design.weighting.centre[j]))
    if s.null.objective < 0 and s.hessian.is_constant:
        set_resolution(s, scale)
    return worst


cdef int project_iteratively(Solver* s, const System* system, Entries listed,
                             bint has_stalled) except -1 nogil:
    """Take conjugate gradient steps on the listed columns, for no more than a factor would cost."""
    cdef Py_ssize_t n_iter = s.n_iter, k = listed.count
    cdef double step_cost = 2 * k * s.residual.column_cost, solve_cost = 2.0 * k * k
    cdef double cost = factoring_cost(s, k, min(system.factor.size, k))
    cdef double steps = (cost + solve_cost - s.unpenalised.regret) / step_cost
    s.datafit.estimate_curvatures(s)
    cdef Face* face = open_face(s, listed.columns, k, True)
    solve_face(s, face, 0, 0, <Py_ssize_t> min(steps, 1e9) + 1 if k <= MAX_FACTOR else k, 0)
    step_within_face(s, face)
    s.unpenalised.regret = max(
        s.unpenalised.regret + (s.n_iter - n_iter) * step_cost - solve_cost,
        cost if has_stalled else 0)
    s.n_iter = n_iter
    return 0

"""Cyclic coordinate descent (Friedman, Hastie and Tibshirani 2010).

It suits sparse columns, supports too large to factor, and easy problems.
"""


# How to minimise over each term of a penalty in turn.
cdef struct Sweeper:
    # Return a lower bound on what the objective fell by.
    double (*sweep)(Solver* s, Residual* r) except -1 nogil
    # Speed up crawling sweeps. Return what the last step gained, or `decrease` if none is taken.
    double (*accelerate)(Solver* s, double threshold, Py_ssize_t most_steps,
                         double decrease) except -1 nogil


cdef int descent_round(Solver* s, const Sweeper* sweeper, const Round* round) except -1 nogil:
    """Sweep for as long as the gap is expected to need."""
    cdef Py_ssize_t before = s.n_iter
    cdef bint sketches = may_sketch(s)
    cdef double objective = s.certificate.objective
    cdef Py_ssize_t budget = ROUGH_SWEEPS if s.effort.is_rough else <Py_ssize_t> min(round.budget, 1e9)
    if sketches:
        enter_sketch(s)
    move_to_guess(s, round.guess)
    cdef double decrease = descend(s, sweeper, min(s.effort.threshold, round.target_gap),
                                   min(budget, steps_left(s)))
    if sketches:
        leave_sketch(s)
    certify(s)
    if sketches and before:  # the sketch fails where columns are nearly dependent
        count_sketch_failures(s, not s.certificate.objective < objective)
    if not s.effort.is_rough and (not sketches or decrease <= s.effort.threshold):
        adapt_threshold(s, decrease, round.target_gap)
    return 0


cdef double descend(Solver* s, const Sweeper* sweeper, double threshold,
                    Py_ssize_t most_steps) except -1 nogil:
    """Iterate until a step lowers the objective by less than `threshold`. Return by how much."""
    cdef Py_ssize_t sweeps = 1, stop = s.n_iter + most_steps
    if needs_no_sweeps(s):
        return newton_cg(s, threshold, most_steps)
    if s.hessian.is_loose:
        return descend_on_bound(s, sweeper, threshold, stop)
    cdef Residual* r = s.datafit.begin_sweeps(s)
    cdef double rate, earlier, decrease = sweep(s, sweeper, r)
    cdef bint crawls = False
    threshold = max(threshold, forcing(s, decrease))
    while decrease > threshold and s.n_iter < stop and sweeps < MOST_SWEEPS and not crawls:
        earlier, decrease = decrease, sweep(s, sweeper, r)
        sweeps += 1
        rate = decrease / earlier
        crawls = (sweeps > 2 and rate > CRAWL and decrease * rate ** CG_START_SWEEPS > threshold
                  and is_on(CONJUGATE))
    s.datafit.end_sweeps(s)
    if crawls:
        return sweeper.accelerate(s, threshold, stop - s.n_iter, decrease)
    return decrease


cdef double descend_on_bound(Solver* s, const Sweeper* sweeper, double threshold,
                             Py_ssize_t stop) except -1 nogil:
    """Sweep on the Hessian's diagonal bound, for longer where a product with it costs many sweeps.

    Conjugate gradients finish, since a loose bound hides what is left to gain.
    """
    cdef double spare = s.hessian.column_cost / (max(s.size, 1) * s.residual.column_cost)
    cdef Residual* r = s.datafit.begin_sweeps(s)
    cdef Py_ssize_t sweeps = 1
    cdef double first = sweep(s, sweeper, r), decrease = first
    threshold = max(threshold, forcing(s, first))
    while (decrease > max(threshold, MOST_FORCING * first) and s.n_iter < stop
           and sweeps < MAJORISED_SWEEPS + spare):
        decrease, sweeps = sweep(s, sweeper, r), sweeps + 1
    s.datafit.end_sweeps(s)
    if not is_on(CONJUGATE):
        return first
    return sweeper.accelerate(s, threshold, stop - s.n_iter, first)


cdef double sweep(Solver* s, const Sweeper* sweeper, Residual* r) except -1 nogil:
    cdef double decrease = sweeper.sweep(s, r)
    s.n_iter += 1
    tally(s.host, SWEEPS, 1)
    spend(s.host, (s.size + s.certificate.support) * r.column_cost)
    return decrease


cdef double sweep_coordinates(Solver* s, Residual* r) except -1 nogil:
    cdef double decrease = 0
    cdef Py_ssize_t i
    if s.design.n_vectors > 1:
        return sweep_by_vector(s, r)
    for i in range(s.size):
        decrease += update_coordinate(s, r, i)
    return decrease


cdef double sweep_by_vector(Solver* s, Residual* r) except -1 nogil:
    """Vectors do not meet in a sweep, so each can be finished while its residual is cached."""
    cdef int i, k, K = s.design.n_vectors
    cdef int* heads = <int*> memset(no_entries(s).values, -1, K * sizeof(int))
    cdef int* later = no_entries(s).columns
    cdef double decrease = 0
    for i in range(s.size - 1, -1, -1):
        k = s.columns[i] % K
        later[i], heads[k] = heads[k], i
    for k in range(K):
        i = heads[k]
        while i >= 0:
            decrease, i = decrease + update_coordinate(s, r, i), later[i]
    return decrease


cdef inline double update_coordinate(Solver* s, Residual* r, Py_ssize_t i) noexcept nogil:
    """Minimise in one coefficient. Return a lower bound on what the objective fell by.

    new = clip(soft(x @ r + square * w, l1) / (square + l2), lower, upper)
    r -= (new - w) * x
    """
    cdef Coordinate* c = s.coordinates + i
    cdef double curvature = c.square + s.l2_level * c.l2
    cdef double v = r.ops.dot(r, s.columns[i]) + c.square * c.w
    cdef double w = prox(c, v, s.l1_level * c.l1, curvature), step = w - c.w
    if step:
        r.ops.step(r, s.columns[i], step)
        c.w = w
    return curvature * step * step / 2


cdef int coordinate_round(Solver* s, const Round* round) except -1 nogil:
    cdef Sweeper sweeper = Sweeper(sweep=sweep_coordinates, accelerate=free_conjugate_gradients)
    return descent_round(s, &sweeper, round)


cdef Method coordinate_descent = Method(
    applies=is_separable, take_round=coordinate_round, is_newton=False, cost=NULL,
    start=forget_sketch, learn=NULL)

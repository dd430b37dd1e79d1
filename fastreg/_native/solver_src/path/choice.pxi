"""Which method takes the next round, by the ski-rental rule (Karlin et al. 1988).

Costs are estimates, in sweeps of coordinate descent.
"""

cdef enum:
    MOST_MODEL_STEPS = 1000
    N_METHODS = 9

# Those without a cost sweep, and are the measure of the others.
cdef const Method* METHODS[N_METHODS]
METHODS[:] = [&coordinate_descent, &block_descent, &momentum, &group_momentum, &active_set,
              &group_newton, &dual_newton, &garrote, &term_newton]


# What has been learnt of sweeps along the path.
cdef struct Choice:
    double sweeps  # that one alpha needs
    double sweeps_now  # that this one has had
    double regret  # those that another method would have saved


cdef void start_methods(Solver* s, double sweeps) noexcept nogil:
    cdef Py_ssize_t i
    s.choice[0] = Choice(sweeps=sweeps, sweeps_now=0, regret=0)
    forget_lanes(s)
    for i in range(N_METHODS):
        if METHODS[i].start:
            METHODS[i].start(s)


cdef const Method* choose_method(const Solver* s, Py_ssize_t stalls) noexcept nogil:
    """Pay for a factor once sweeps have wasted as much as it costs, or have stalled."""
    cdef const Method* sweeps = &coordinate_descent if is_separable(s) else &block_descent
    cdef const Method* newton = &active_set if is_separable(s) else &group_newton
    cdef const Method* cheapest = sweeps
    if term_newton.applies(s):
        return &term_newton
    if stalls == TRY_AFRESH:
        return sweeps
    if momentum.applies(s) and not stalls:
        sweeps = &momentum
    if group_momentum.applies(s) and not stalls:
        sweeps = &group_momentum
    if newton.applies(s) and (expected_support(s) <= EXACT_SUPPORT or (
            (stalls or is_overfull(s) and is_converged(s)) and newton.cost(s, True) < INFINITY)):
        return newton
    if stalls or least_cost(s, True, &cheapest) > s.choice.regret + max(s.choice.sweeps,
                                                                        s.choice.sweeps_now):
        return sweeps
    return cheapest


cdef double least_cost(const Solver* s, bint with_factoring,
                       const Method** cheapest) noexcept nogil:
    cdef double cost, least = INFINITY, speedup = MOMENTUM_SPEEDUP if momentum.applies(s) else 1
    cdef Py_ssize_t i
    if group_momentum.applies(s):
        speedup = BLOCK_MOMENTUM_SPEEDUP
    for i in range(N_METHODS):
        if METHODS[i].cost and METHODS[i].applies(s):
            cost = speedup * METHODS[i].cost(s, with_factoring)
            if cost < least:
                least, cheapest[0] = cost, METHODS[i]
    return least


cdef bint is_overfull(const Solver* s) noexcept nogil:
    """A lasso needs no more columns than X's rank, but only Newton steps remove the surplus."""
    cdef Py_ssize_t rank = (s.design.weighting.count - s.design.has_intercept) * s.design.n_vectors
    return (s.choice.sweeps_now and s.l1_level and not s.l2_level and s.penalty.is_separable
            and max(rank, s.support.factor.size) < s.certificate.support <= MAX_FACTOR
            and is_on(NEWTON))


cdef int take_round(Solver* s, Round round) except -1 nogil:
    """Under a model it is one proximal Newton step, and one iteration whatever the model takes."""
    cdef Py_ssize_t n_iter = s.n_iter
    if not s.model:
        return minimise_quadratic(s, &round)
    if s.hessian.has_pieces:
        if round.stalls == TRY_AFRESH:
            loosen_loss(s)
        steer_loss(s)
    if round.guess:
        predict(s, round.guess)
    s.hessian.is_stale |= round.stalls > 0
    if suits_schur(s) and round.stalls < TRY_PRECISION:
        return take_schur_step(s)
    s.effort.step_limit = n_iter + MOST_MODEL_STEPS
    start_step(s)
    refresh_correlation(s)
    round.guess, round.target_gap = NULL, DBL_MIN if is_exact(s) else round.target_gap
    minimise_quadratic(s, &round)
    review_hessian(s, n_iter > 0)
    s.n_iter = n_iter + 1
    return 0


cdef int minimise_quadratic(Solver* s, Round* round) except -1 nogil:
    cdef Py_ssize_t before = s.n_iter
    cdef const Method* other
    if round.stalls:
        count_sketch_failures(s, MOST_SKETCH_FAILURES)
    if round.stalls == TRY_PRECISION:
        use_rows(s)
    if round.stalls == TRY_AFRESH:
        clear(s, &s.support)
    cdef const Method* method = choose_method(s, round.stalls)
    cdef bint counts_sweeps = not method.cost and not s.effort.is_rough
    s.effort.newton_took_over, s.effort.wants_check = method.is_newton, False
    cdef bint weighs = s.model != NULL and method == &coordinate_descent
    if counts_sweeps:
        round.budget = max(least_cost(s, True, &other) - s.choice.sweeps_now, LEAST_SWEEPS)
    if method == &momentum:  # along a nearly flat direction its gains hardly fall
        round.budget = min(round.budget, max(MOST_SWEEPS, s.choice.sweeps_now / 2))
    method.take_round(s, round)
    if counts_sweeps:
        s.choice.sweeps_now += s.n_iter - before + 1 + MODEL_SWEEPS * weighs
    return 0


cdef void learn(Solver* s) noexcept nogil:
    """Weigh up the sweeps that this alpha took."""
    cdef Choice* choice = s.choice
    cdef bint was_cut_short = s.effort.newton_took_over
    cdef const Method* other
    cdef Py_ssize_t i
    for i in range(N_METHODS):
        if METHODS[i].learn:
            was_cut_short |= METHODS[i].learn(s)
    if not choice.sweeps_now:
        return
    if was_cut_short:  # many more would have been needed
        choice.sweeps, choice.regret = CUT_SHORT_SWEEPS * choice.sweeps_now, 0
    else:
        choice.sweeps = choice.sweeps_now
        choice.regret = max(choice.regret + (choice.sweeps - least_cost(s, False, &other)), 0)
    choice.sweeps_now = 0


cdef void price_columns(Solver* s) noexcept nogil:
    """Where columns differ in length, those in use are often far longer than most."""
    if s.size and s.residual != &s.by_gram and s.design.by_rows.mean_cost:
        s.residual.column_cost = s.design.by_rows.mean_cost(s.design, s.columns, s.size)
        s.residual.cross_cost = s.residual.column_cost / s.hessian.copies


cdef int try_lanes(Solver* s, const double* alphas, Py_ssize_t count,
                   double last_step) except -1 nogil:
    """Let these alphas share their shuffled sweeps, if they need many and no factor is cheaper."""
    cdef Choice* choice = s.choice
    cdef const Method* other
    if not (choice.sweeps >= LEAST_LANE_SWEEPS and s.certificate.support > EXACT_SUPPORT
            and not s.effort.newton_took_over and momentum.applies(s) and is_on(LANES)
            and not s.hessian.has_pieces
            and least_cost(s, True, &other) > choice.regret + choice.sweeps):
        return 0
    choice.sweeps = solve_lanes(s, alphas, count, last_step)
    choice.regret = max(choice.regret + LANE_COST * choice.sweeps
                        - count * least_cost(s, False, &other), 0)
    return 0

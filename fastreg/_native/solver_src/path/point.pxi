"""One alpha, by a working-set method (Johnson and Guestrin 2015).

Solve on the working set, check the other columns, and repeat until the gap is certified.
"""

# A tangent that gains less than this share of the gap is followed by one solved so much further.
cdef double FINER_TANGENT = 1e-3

cdef enum:
    MOST_STALLS = 8  # rounds without progress
    CYCLE_ROUNDS = 300  # a smoothed loss can narrow and widen for ever; so many must bring something
    # A loss of pieces is smoothed afresh on a stall, and then takes rounds to regain its best gap.
    MOST_STALLS_IN_PIECES = 20


cdef int solve_point(Solver* s, double alpha, double next_alpha, double trend) except -1 nogil:
    """Move to `alpha` and leave its certificate.

    `trend` is this step in alpha over the last one, or 0 if that says nothing about this.
    `next_alpha` is the one after, for which columns are admitted early. A step `leaps` if it is so
    long that the last solution is no guide; it has coasted if a guess proved optimal unsolved.
    """
    cdef double next_level = next_alpha * s.options.l1_ratio, target_gap
    cdef bint leaps = not LEAP * s.alpha <= alpha <= s.alpha, exhausted = False, surprised = False
    cdef bint is_growing
    cdef Check outside = Check(violators=0, complete=True)  # of the columns not in the working set
    cdef Py_ssize_t support = s.certificate.support
    set_alpha(s, alpha)
    s.n_iter, s.effort.step_limit, s.effort.is_cold = 0, most_iterations(s), leaps
    trend = 0 if suits_schur(s) else trend  # a guess would cost as much as its step
    extrapolate(s, trend if not leaps and is_on(PREDICTION) else 0)
    cdef bint guessed = trend > 0 and not leaps and is_on(PREDICTION)
    if s.screen.is_on and leaps and not has_start(s, alpha):
        check(s, s.l1_level, next_level, max_admitted(s), &outside)
        measure(s)
    cdef bint has_coasted = False
    if has_start(s, alpha):  # lanes have solved this alpha together with an earlier one
        take_start(s, s.certificate.loss + penalty_value(s))
        s.n_iter, has_coasted, guessed = 1, is_settled(s, 0), False
    elif guessed:
        has_coasted = coast(s)
    while not exhausted:
        # From afar, a wave of violators is followed by another, so accuracy would be wasted.
        is_growing = leaps and outside.violators > max(s.certificate.support // SMALL_WAVE,
                                                       EXACT_SUPPORT - s.certificate.support)
        target_gap = ROUGH_GAP * s.certificate.gap if is_growing or not outside.complete else 0
        if not has_coasted:
            solve_working_set(s, target_gap, s.guess if guessed and not s.n_iter else NULL)
        guessed, has_coasted, exhausted = False, False, s.n_iter >= most_iterations(s)
        if not s.screen.is_on:
            break
        check(s, s.l1_level, next_level, s.design.p if exhausted else max_admitted(s), &outside)
        if outside.violators:
            surprised = not leaps
            measure(s)
        if outside.complete and (is_settled(s, 0) or s.effort.is_stage
                                 or not (target_gap or outside.violators)):
            break
    if s.screen.is_on:
        adapt_lookahead(s, surprised)
        prune(s, next_level)
    s.effort.growth = 0 if leaps else max(s.certificate.support - support, 0)
    learn(s)
    return 0


cdef inline Py_ssize_t most_iterations(const Solver* s) noexcept nogil:
    """alpha_max and the meaning of tol rest on the null fit, so max_iter does not cut it short."""
    return max(s.options.max_iter, s.datafit.least_null_steps if s.null.objective < 0 else 0)


cdef inline Py_ssize_t max_admitted(const Solver* s) noexcept nogil:
    """The working set grows faster while nearly all of it is in use."""
    cdef bint is_full = 4 * (s.certificate.support + s.certificate.entering) > 3 * s.size
    if is_full and may_sketch(s):
        return s.design.p  # idle columns cost less there than further rounds
    if s.effort.is_cold and momentum.applies(s):  # which passes over idle columns
        return max(s.size * FULL_GROWTH, LEAST_SHUFFLED)
    return max(s.size * (FULL_GROWTH if is_full else 1), LEAST_ADMITTED)


cdef inline bint is_settled(const Solver* s, double target_gap) noexcept nogil:
    if s.certificate.entering and s.certificate.support <= EXACT_SUPPORT and not target_gap:
        return False
    return s.certificate.gap <= max(target_gap, allowed_gap(s))


cdef int extrapolate(Solver* s, double trend) except -1 nogil:
    """Guess from the last two solutions, which is exact until the support changes."""
    reserve(s.pool, &s.guess.w, 2 * max(s.size, 64) * sizeof(double))
    s.guess.correlation = s.guess.w + s.size
    cdef Guess guess = s.guess[0]
    cdef Coordinate* c
    cdef Py_ssize_t i
    for i in range(s.size):
        c = s.coordinates + i
        guess.w[i] = c.w + trend * (c.w - c.earlier_w)
        guess.correlation[i] = s.correlation[i] + trend * (s.correlation[i] - c.earlier_correlation)
        c.earlier_w, c.earlier_correlation = c.w, s.correlation[i]
    s.datafit.extrapolate(s, trend)
    return 0


cdef inline bint is_piecewise_quadratic(const Solver* s) noexcept nogil:
    return s.hessian.is_constant and s.penalty.is_separable


cdef int coast(Solver* s) except -1 nogil:
    """Between two kinks the lasso's path is straight, so the guess needs no solve.

    Return whether it was taken, and is optimal on the working set to within rounding.
    """
    cdef const Coordinate* c
    cdef Py_ssize_t i
    s.support.quiet_steps += 1
    if (s.support.quiet_steps < 2 or s.l2_level or s.has_bounds or not is_piecewise_quadratic(s)
            or not s.effort.newton_took_over):
        return False
    for i in range(s.size):
        c = s.coordinates + i
        if c.l1 and (s.guess.w[i] * c.w < 0 if c.w
                     else fabs(s.guess.correlation[i]) > s.l1_level * c.l1):
            return False
    move_to_guess(s, s.guess)
    s.n_iter = 1
    certify(s)
    return is_settled(s, 0) and s.certificate.violation <= s.size * s.certificate.noise ** 2


cdef int solve_working_set(Solver* s, double target_gap, const Guess* guess) except -1 nogil:
    """Multipliers need a convex problem, so they meet a concave penalty as a series of tangents."""
    cdef double objective = INFINITY, gap = INFINITY, slack = s.effort.slack, progress
    cdef bint advances
    cdef Py_ssize_t stalls = 0
    while (s.hessian.has_pieces and loosen_loss(s)
           and is_concave(s) and s.alpha and not is_frozen(s)):
        # What a tangent's solve leaves undone moves the next tangent, and so shows in the gap.
        s.effort.slack = slack - (1 - FINER_TANGENT) * allowed_gap(s) if stalls else slack
        solve_tangent(s, target_gap, guess)
        s.effort.slack = slack
        progress = max(least_progress(s), FINER_TANGENT * s.certificate.gap)
        # The gap feels the tangent's turning at first order, and the objective only at second.
        advances = s.certificate.objective < objective - progress or s.certificate.gap < 0.95 * gap
        stalls = 0 if advances else stalls + 1
        if is_settled(s, target_gap) or stalls == MOST_STALLS or s.n_iter >= most_iterations(s):
            return 0
        objective, gap = min(objective, s.certificate.objective), min(gap, s.certificate.gap)
        guess = NULL
    return take_rounds(s, target_gap, guess)


cdef int solve_tangent(Solver* s, double target_gap, const Guess* guess) except -1 nogil:
    """Without groups it is a lasso, whose active-set method follows flat edges exactly."""
    cdef const Penalty* penalty = s.penalty
    freeze_tangent(s, True)
    s.penalty = penalty if s.options.groups else &elastic_net
    try:
        take_rounds(s, target_gap, guess)
    finally:
        s.penalty = penalty
        freeze_tangent(s, False)
    measure(s)
    return 0


cdef int take_rounds(Solver* s, double target_gap, const Guess* guess) except -1 nogil:
    cdef double objective = INFINITY, violation = INFINITY, gap = INFINITY
    cdef double cycle_objective = INFINITY, cycle_gap = INFINITY
    cdef Py_ssize_t stalls = 0, rounds = 0
    cdef Py_ssize_t most_stalls = MOST_STALLS_IN_PIECES if s.hessian.has_pieces else MOST_STALLS
    cdef Check outside
    price_columns(s)
    s.effort.is_rough = target_gap > 0
    while s.n_iter < most_iterations(s) and stalls < most_stalls:
        take_round(s, Round(target_gap=max(target_gap, allowed_gap(s)), stalls=stalls, guess=guess,
                            budget=MOST_SWEEPS))
        guess = NULL
        if s.datafit.is_running_off(s):
            s.is_separated = True
            break
        if (s.effort.is_rough or s.effort.is_stage) and not s.effort.newton_took_over:
            break
        # A column that is found late would cost all of those sweeps again.
        if s.effort.wants_check and s.screen.is_on and not stalls and not is_settled(s, 0):
            check(s, s.l1_level, s.l1_level, s.design.p, &outside)
            measure(s)
        if is_settled(s, target_gap) and not (is_overfull(s) or s.datafit.is_restless(s)):
            break
        if (s.certificate.objective < objective - least_progress(s)
                or s.certificate.violation < 0.8 * violation
                or s.certificate.gap < 0.95 * gap and not is_piecewise_quadratic(s)
                or s.hessian.has_pieces and has_advanced(s)):
            stalls = 0
        elif s.certificate.gap <= 16 * s.certificate.rounding and not s.datafit.is_restless(s):
            break
        else:
            stalls += 1
        objective = min(objective, s.certificate.objective)
        violation = min(violation, s.certificate.violation)
        gap, rounds = min(gap, s.certificate.gap), rounds + 1
        if s.hessian.has_pieces and rounds >= CYCLE_ROUNDS and is_settled(s, target_gap):
            break
        if s.hessian.has_pieces and rounds % CYCLE_ROUNDS == 0:
            if gap > 0.9 * cycle_gap and objective > cycle_objective - gap / 10:
                break
            cycle_objective, cycle_gap = objective, gap
    return 0


cdef inline double least_progress(const Solver* s) noexcept nogil:
    """A round that gains less has stalled. Without a penalty, w can drift along a null space."""
    cdef double drift = 0 if s.alpha else allowed_gap(s) / 1000
    return 8 * s.certificate.rounding + s.datafit.least_gain(s, drift)

"""Newton steps on the true objective, for penalties that describe their terms.

A round takes the support and the coefficients that violate optimality. One steepest step brings
those in, and Newton steps then minimise over all that are free to move; a coefficient or a group
that meets zero stays there. Every step lowers the objective, so a concave penalty's path keeps to
one local optimum. The correlations follow by products, and the residual moves once, at the end.
"""

cdef enum:
    MOST_TERM_STEPS = 100  # in one round


cdef int term_round(Solver* s, const Round* round) except -1 nogil:
    cdef TermNewton* n = s.term_newton
    cdef bint needs_factor
    take_tangent(s)
    # A model's search along the step can fail where the penalty bends, but not on its tangent.
    cdef bint on_tangent = is_concave(s) and round.stalls % 2 == 1 and not is_frozen(s)
    if on_tangent:
        freeze_tangent(s, True)
    open_term_newton(s, n)
    needs_factor = choose_products(s, n, round)
    if round.guess:
        try_guess(s, n, round.guess)
    if n.has_groups:
        close_specks(s, n)
    enter_violators(s, n)
    take_term_steps(s, n, round, needs_factor)
    if not n.by_factor:
        n.regret = max(n.regret + plain_cost(s, n, n.steps_now) - factored_cost(n), 0)
        n.steps = (n.steps + n.steps_now) / 2
    if on_tangent:
        freeze_tangent(s, False)
    follow_steps(s, n)
    return certify(s)


cdef int list_candidates(Solver* s, TermNewton* n, const double* correlation) except -1 nogil:
    """List the free coefficients; and unless `correlation` is NULL, those that it would move."""
    cdef Py_ssize_t i, before, start = 0
    cdef Term term
    cdef TermSpan* span
    cdef bint may_enter
    n.k, n.n_spans, n.has_groups = 0, 0, False
    while start < s.size:
        term, before = term_at(s, start), n.k
        may_enter = correlation != NULL and (term.norm > 0 or term.is_lone
                                             or entry_share(s, &term, correlation) > 0)
        for i in range(start, start + term.size):
            if is_free(s, i, &term) or may_enter and (
                    not (term.is_lone or term.kink) or entry_slope(s, i, &term, correlation[i])):
                n.columns[n.k], n.k = s.columns[i], n.k + 1
        if n.k > before:
            span = n.spans + n.n_spans
            span.term, span.start, span.stop = term, before, n.k
            n.n_spans, n.has_groups = n.n_spans + 1, n.has_groups or not term.is_lone
        start += term.size
    return 0


cdef inline double entry_slope(const Solver* s, Py_ssize_t i, const Term* term,
                               double correlation) noexcept nogil:
    """The steepest slope off a coefficient's own kink or bound, or 0 if it should stay."""
    cdef const Coordinate* c = s.coordinates + i
    cdef double slope
    if term.is_lone:
        slope = subgradient_slope(c, correlation, s.l1_level, s.l2_level)
    else:
        slope = copysign(max(fabs(correlation) - term.kink * s.l1[s.columns[i]], 0), correlation)
    return slope if should_enter(s, c, slope) and c.norm else 0


cdef double entry_share(const Solver* s, const Term* term,
                        const double* correlation) noexcept nogil:
    """The share of those slopes that is left once a group at zero has paid for its norm."""
    cdef double square = 0
    cdef Py_ssize_t i
    for i in range(term.start, term.start + term.size):
        square += (entry_slope(s, i, term, correlation[i]) / s.l1[s.columns[i]]) ** 2
    square = sqrt(square)
    return 1 - term.slope / square if square > term.slope * (1 + tie_margin(s)) else 0


cdef int choose_products(Solver* s, TermNewton* n, const Round* round) except -1 nogil:
    """List the round's coefficients, and factor them if that pays.

    Return whether the new rows leave a factor that is no use: they lack a group's stiffness, or
    the bend outweighs them.
    """
    cdef Factor* factor = &n.system.factor
    cdef Entries absent = no_entries(s)
    cdef Py_ssize_t before
    if n.epoch != s.hessian.epoch:
        clear(s, &n.system)
        n.epoch, n.regret, n.is_bent = s.hessian.epoch, 0, False
    list_candidates(s, n, expected_correlation(s, round))
    add_unfactored(s, n, &absent, False)
    cdef Py_ssize_t n_returning = absent.count
    add_unfactored(s, n, &absent, True)
    cdef double cost = factoring_cost(s, n.k, n.k - absent.count) + factored_cost(n)
    n.steps_now, n.by_factor = 0, is_on(NEWTON) and n.k <= MAX_FACTOR and (
        n.k <= EXACT_SUPPORT or round.stalls > 0 or cost <= n.regret + plain_cost(s, n, n.steps))
    if not n.by_factor:
        clear(s, &n.system)
        s.datafit.estimate_curvatures(s)
        return False
    note_rows(s, n)
    keep_only_listed(s, n)
    before, n.regret = factor.size, 0
    append(s, &n.system, absent)
    s.hessian.upkeep = max(s.hessian.upkeep, factoring_cost(s, n.k, 0))
    if not n.has_groups:
        drop_repeats(s, n, before + n_returning)
    note_rows(s, n)
    return factor.size > before and (n.has_groups or has_broken_down(n, before))


cdef void add_unfactored(const Solver* s, const TermNewton* n, Entries* absent,
                         bint enters) noexcept nogil:
    """Add the round's coefficients that the factor lacks: the support's, or those that enter."""
    cdef const Coordinate* c
    cdef Py_ssize_t i
    for i in range(n.k):
        c = coordinate_of(s, n.columns[i])
        push(absent, n.columns[i], 0, not c.factored & TERM_SYSTEM and (c.w == 0) == enters)


cdef void drop_repeats(Solver* s, TermNewton* n, Py_ssize_t first_new) noexcept nogil:
    """Of equal columns only one enters. Before an alpha's first step, those that tie with the
    support seem to violate too, so whatever depends on it waits for the next round.
    """
    cdef Factor* factor = &n.system.factor
    cdef const Coordinate* c
    cdef Py_ssize_t i, count = n.k
    for i in range(factor.size - 1, first_new - 1, -1):
        c = coordinate_of(s, factor.columns[i])
        if c.l1 and (
                repeats_newcomers(s, factor, i, first_new) if s.n_iter
                else not pivot(factor, i, i) > DEPENDENT * c.norm ** 2 * s.hessian.scale):
            remove(s, &n.system, i, NULL)
    n.k = 0
    for i in range(count):  # each span has one coefficient
        if coordinate_of(s, n.columns[i]).factored & TERM_SYSTEM:
            n.columns[n.k], n.spans[n.k] = n.columns[i], n.spans[i]
            n.spans[n.k].start, n.spans[n.k].stop, n.k = n.k, n.k + 1, n.k + 1
    n.n_spans = n.k


cdef inline double factored_cost(const TermNewton* n) noexcept nogil:
    """A group's stiffness changes with its norm, so its factor is renewed in about every round."""
    cdef double k = n.k
    return FACTOR_TERM_STEPS * factor_step_cost(k) + n.has_groups * refactoring_cost(k)


cdef inline double refactoring_cost(double k) noexcept nogil:
    return k * k * (k / CHOLESKY_SPEED + FACTOR_TERM_STEPS)


cdef inline double plain_cost(const Solver* s, const TermNewton* n, double steps) noexcept nogil:
    return (steps + NEWTON_PASSES) * 2 * n.k * s.residual.column_cost


cdef int try_guess(Solver* s, TermNewton* n, const Guess* guess) except -1 nogil:
    cdef Py_ssize_t i, at
    for i in range(n.k):
        at = s.position[n.columns[i]]
        n.step[i] = guess.w[at] - s.coordinates[at].w if s.coordinates[at].w else 0
    place_step(s, n, 1, False)
    loss_times(s, n, n.direction, n.product)
    if gain_of(s, n, n.product, 1) > 0:
        accept_step(s, n, n.product, 1)
        take_tangent(s)
    return 0


cdef double mean_curvature(const Solver* s, const TermNewton* n,
                           const TermSpan* span) noexcept nogil:
    """Of the loss and the L2 term, in u."""
    cdef const Coordinate* c
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(span.start, span.stop):
        c = coordinate_of(s, n.columns[i])
        total += (c.norm**2 * s.hessian.scale + s.l2_level * c.l2) / unit_of(s, n.columns[i]) ** 2
    return total / (span.stop - span.start)


cdef int close_specks(Solver* s, TermNewton* n) except -1 nogil:
    """Zero the groups that are far shorter than their next step, and so too stiff to turn."""
    cdef Py_ssize_t b, i
    cdef double pull
    cdef bint is_speck, has_specks = False
    cdef TermSpan* span
    for b in range(n.n_spans):
        span = n.spans + b
        span.term, pull = term_at(s, span.term.start), 0
        for i in range(span.start, span.stop):
            pull += max(fabs(s.correlation[s.position[n.columns[i]]]) / unit_of(s, n.columns[i])
                        - span.term.kink, 0) ** 2
        is_speck = not span.term.is_lone and span.term.slope > 0 and (
            0 < span.term.norm * mean_curvature(s, n, span)
            < SPECK * fabs(sqrt(pull) - span.term.slope))
        for i in range(span.start, span.stop):
            n.direction[i] = -coordinate_of(s, n.columns[i]).w if is_speck else 0
        has_specks |= is_speck
    if has_specks:
        loss_times(s, n, n.direction, n.product)
        accept_step(s, n, n.product, 1)
    return 0


cdef int enter_violators(Solver* s, TermNewton* n) except -1 nogil:
    """Take the steepest step in them."""
    cdef Py_ssize_t b, i, at
    cdef double share, slope, curvature, length, along = 0, ridge = 0
    cdef TermSpan* span
    for b in range(n.n_spans):
        span = n.spans + b
        span.term, share, curvature = term_at(s, span.term.start), 1, mean_curvature(s, n, span)
        if not (span.term.is_lone or span.term.norm):
            share = entry_share(s, &span.term, s.correlation)
        for i in range(span.start, span.stop):
            at = s.position[n.columns[i]]
            slope = (0 if is_free(s, at, &span.term)
                     else share * entry_slope(s, at, &span.term, s.correlation[at]))
            n.step[i] = slope / unit_of(s, n.columns[i]) ** 2 / curvature if slope else 0
            along += slope * n.step[i]
            ridge += s.l2_level * s.coordinates[at].l2 * n.step[i] ** 2
    if not along > 0:
        return 0
    loss_times(s, n, n.step, n.image)
    length = along / max(simd.dot(n.step, n.image, n.k) + ridge, DAMPING * along)
    return search_terms(s, n, length, False)


cdef inline double unit_of(const Solver* s, int column) noexcept nogil:
    return s.l1[column] or 1


cdef int take_term_steps(Solver* s, TermNewton* n, const Round* round,
                         bint needs_factor) except -1 nogil:
    cdef Py_ssize_t steps = 0
    cdef double target_gap = 0 if round.stalls or n.k <= EXACT_SUPPORT else round.target_gap
    while steps < min(MOST_TERM_STEPS, steps_left(s)):
        list_candidates(s, n, NULL)
        if n.by_factor and n.k < n.system.factor.size:
            keep_only_listed(s, n)
        linearise_terms(s, n, target_gap)
        if is_within_tolerance(n, n.slope):
            break
        if n.by_factor and (needs_factor or n.wasted >= refactoring_cost(n.k)):
            refactor_terms(s, n, True)
        needs_factor, steps = False, steps + 1
        solve_terms(s, n, GROUP_FORCING if n.has_groups else TERM_FORCING)
        if not search_terms(s, n, 1, True):
            break
        if n.has_groups:
            close_specks(s, n)
    tally(s.host, NEWTON_STEPS, steps)
    s.n_iter += max(steps, 1)
    return 0


cdef void linearise_terms(Solver* s, TermNewton* n, double target_gap) noexcept nogil:
    """Find the slopes, the penalty's Hessian, and how small a slope leaves the gap its room."""
    cdef double noise = correlation_noise(s, s.certificate.loss) / 4, scale, l2, tilt
    cdef double share = min(target_gap / 4 / max(s.certificate.objective, DBL_MIN), ROUGH_GAP)
    cdef Py_ssize_t b, i
    cdef const Coordinate* c
    cdef TermSpan* span
    for b in range(n.n_spans):
        span = n.spans + b
        span.stiffness = 0 if span.term.is_lone else span.term.slope / span.term.norm
        tilt = span.term.kink + span.term.slope / sqrt(span.stop - span.start)
        for i in range(span.start, span.stop):
            c, scale = coordinate_of(s, n.columns[i]), s.l1[n.columns[i]]
            l2 = s.l2_level * c.l2
            n.radial[i] = scale * (scale * c.w / span.term.norm) if span.term.norm else 0
            n.diagonal[i] = l2 + damping(s, c) + span.stiffness * scale * scale
            n.scaling[i] = 1 / (c.square + n.diagonal[i])
            n.slope[i] = s.correlation[c - s.coordinates] - (
                l2 * c.w + span.term.slope * n.radial[i] + copysign(span.term.kink * scale, c.w))
            n.tolerance[i] = max(noise * c.norm + 4 * DBL_EPSILON * (tilt * scale + l2 * fabs(c.w)),
                                 share * tilt * scale, sqrt(l2 * target_gap / n.k) / 2)


cdef double place_step(const Solver* s, TermNewton* n, double length,
                       bint closes_groups) noexcept nogil:
    """Write to `direction` this much of the step, in which what meets a kink or a bound stops.

    Return the least length at which that happens, or at which a group passes zero.
    """
    cdef const Coordinate* c
    cdef const TermSpan* span
    cdef Py_ssize_t b, i
    cdef double end, limit, inwards, first = INFINITY
    for b in range(n.n_spans):
        span, inwards = n.spans + b, 0
        for i in range(span.start, span.stop):
            c = coordinate_of(s, n.columns[i])
            end = c.upper if n.step[i] > 0 else c.lower
            if (c.w < 0 if n.step[i] > 0 else c.w > 0) and (
                    span.term.kink or span.term.is_lone and s.l1[span.term.column]):
                end = 0
            limit = (end - c.w) / n.step[i] if n.step[i] else INFINITY
            n.direction[i] = length * n.step[i] if length < limit else end - c.w
            first = min(first, limit)
            inwards -= s.l1[n.columns[i]] * c.w * (s.l1[n.columns[i]] * n.step[i])
        if span.term.is_lone or not (inwards > 0 and span.term.slope):
            continue
        limit = span.term.norm * (span.term.norm / inwards)
        first = min(first, limit)
        for i in range(span.start, span.stop if closes_groups and length >= limit else 0):
            n.direction[i] = -coordinate_of(s, n.columns[i]).w
    return first


cdef double gain_of(const Solver* s, const TermNewton* n, const double* image,
                    double length) noexcept nogil:
    """What the objective falls by along `direction`, whose image is `length` times this one.

    No difference of penalties is taken, so the gain of a short step keeps its digits.
    """
    cdef const Coordinate* c
    cdef const TermSpan* span
    cdef Py_ssize_t b, i
    cdef double step, u, du, growth, square, gain = 0
    for b in range(n.n_spans):
        span, growth, square = n.spans + b, 0, 0
        for i in range(span.start, span.stop):
            c, step = coordinate_of(s, n.columns[i]), n.direction[i]
            u, du = s.l1[n.columns[i]] * c.w, s.l1[n.columns[i]] * step
            gain += step * (s.correlation[c - s.coordinates] - length * image[i] / 2
                            - s.l2_level * c.l2 * (c.w + step / 2) - damping(s, c) * step / 2)
            gain -= span.term.kink * (copysign(1, u) * du if u else fabs(du))
            growth, square = growth + du * (2 * u + du), square + (u + du) ** 2
        if growth:
            gain -= rise(s, &span.term, span.term.norm, growth / (sqrt(square) + span.term.norm))
    return gain


cdef inline double gain_at(const Solver* s, TermNewton* n, double length) noexcept nogil:
    """Before the first kink or bound, no product is needed."""
    place_step(s, n, length, False)
    return gain_of(s, n, n.image, length)


cdef int search_terms(Solver* s, TermNewton* n, double wanted, bint may_extend) except -1 nogil:
    """Take about as much of the step as lowers the objective most. Return whether any does."""
    cdef double first = place_step(s, n, wanted, False), length = min(wanted, first)
    cdef double other, gain = gain_at(s, n, length)
    cdef double predicted = length * simd.dot(n.slope, n.step, n.k) if may_extend else 0
    for _ in range(MOST_HALVINGS if gain <= 0.4 * predicted else 0):
        other = gain_at(s, n, length / 2)
        if 0 < gain and other <= gain:
            break
        gain, length = other, length / 2
    for _ in range(MOST_HALVINGS if may_extend and gain > 0.6 * predicted else 0):
        other = gain_at(s, n, min(2 * length, first)) if length < first else 0
        if not other > gain:
            break
        gain, length = other, min(2 * length, first)
    if length == first and pass_kinks(s, n, max(wanted, first), first, gain):
        return True
    if not (gain > 0 or length == first and first < DBL_EPSILON):
        return False
    place_step(s, n, length, False)
    accept_step(s, n, n.image, length)
    return True


cdef int pass_kinks(Solver* s, TermNewton* n, double length, double first,
                    double gain) except -1 nogil:
    """Try steps that stop several coefficients or groups at once. Return whether one is taken."""
    for attempt in range(CLIPPED_TRIALS + n.has_groups):
        if attempt == CLIPPED_TRIALS or length <= first:
            if not n.has_groups:
                break
            length = first
        place_step(s, n, length, True)
        loss_times(s, n, n.direction, n.product)
        if gain_of(s, n, n.product, 1) > (gain / 2 if n.has_groups else gain):
            accept_step(s, n, n.product, 1)
            return True
        if length == first:
            break
        length /= 4
    return False


cdef void accept_step(Solver* s, TermNewton* n, const double* image, double length) noexcept nogil:
    cdef Coordinate* c
    cdef Py_ssize_t i, at
    cdef double step
    for i in range(n.k):
        at, step = s.position[n.columns[i]], n.direction[i]
        c = s.coordinates + at
        c.w = (c.upper if step >= c.upper - c.w else c.lower if step <= c.lower - c.w
               else c.w + step)
        n.taken[at] += step
        s.correlation[at] -= length * image[i]


cdef int follow_steps(Solver* s, TermNewton* n) except -1 nogil:
    """Move the residual and the tangent to the new w. What is no longer flat is not projected."""
    cdef Entries moves = no_entries(s)
    cdef Py_ssize_t i
    for i in range(s.size):
        push(&moves, s.columns[i], n.taken[i], n.taken[i] != 0)
    s.inferred.error = -1
    subtract(s.residual, moves)
    take_tangent(s)
    for i in range(s.unpenalised.factor.size - 1, -1, -1):
        if not is_unpenalised(s, coordinate_of(s, s.unpenalised.factor.columns[i])):
            remove(s, &s.unpenalised, i, NULL)
    return 0


cdef double term_cost(const Solver* s, bint with_factoring) noexcept nogil:
    """No other method applies where this one does."""
    return 0


cdef void start_term_newton(Solver* s) noexcept nogil:
    cdef TermNewton* n = s.term_newton
    n.system.flag, n.system.factor.keeps_gram = TERM_SYSTEM, True
    n.system.factor.size, n.epoch, n.wasted, n.steps = 0, -1, 0, PLAIN_TERM_STEPS


cdef Method term_newton = Method(
    applies=has_terms, take_round=term_round, is_newton=True, cost=term_cost,
    start=start_term_newton, learn=NULL)

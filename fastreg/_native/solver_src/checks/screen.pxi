"""Screening: the sequential strong rule (Tibshirani et al. 2012), with safe bounds to check it.

Each column outside the working set has a bound on its correlation |x·r|. When the residual moves
from r₀ to r = c·r₀ + d, the bound becomes |c|·bound + drift_norm·‖d‖. Only a column whose bound
crosses the penalty is looked at: first by the storage's cheapest means, then exactly.
"""


cdef struct Check:
    Py_ssize_t violators  # admitted
    bint complete  # every column still outside is proved to be optimal at zero


cdef inline double strong_level(double level, double next_level, double steps) noexcept nogil:
    """A column below this level is unlikely to enter next. Two steps give the strong rule."""
    return level - steps * (level - max(next_level, LONGEST_STEP * level))


cdef void adapt_lookahead(Solver* s, bint was_surprised) noexcept nogil:
    """Look further after a violator turned up outside, and less far while many columns idle."""
    cdef bint many_idle = s.size > 2 * s.certificate.support + SPARE_COLUMNS
    cdef double change = (LOOK_FURTHER if was_surprised else 1) * (LOOK_NEARER if many_idle else 1)
    s.screen.lookahead = min(max(change * s.screen.lookahead, LEAST_LOOKAHEAD), MOST_LOOKAHEAD)


cdef int check(Solver* s, double level, double next_level, Py_ssize_t max_admitted,
               Check* result) except -1 nogil:
    """Admit the columns that violate optimality at an L1 level, or are likely to at the next.

    Reading a column costs more than keeping it, so the search goes less deep than `prune`.
    If more than `max_admitted` might, take only the likeliest.
    """
    cdef double lookahead = s.screen.lookahead, strong = strong_level(level, next_level, lookahead)
    cdef double* scores = s.screen.scores
    cdef Entries read = no_entries(s), admitted = read
    cdef Py_ssize_t i
    cdef int j
    list_suspects(s, strong_level(level, next_level, SEARCHED_SHARE * lookahead), &read)
    result[0] = Check(violators=0, complete=True)
    if read.count > max_admitted:
        result.complete = keep_likeliest(s, &read, max_admitted, level)
    tally(s.host, COLUMNS_READ, read.count)
    correlate(s.screening, read)
    for i in range(read.count):
        j = read.columns[i]
        s.screen.bound[j] = as_bound(read.values[i]) if can_move(s, j) else -INFINITY
        scores[i] = dual_score(read.values[i], lower_bound(s, j), upper_bound(s, j))
    s.penalty.pool_scores(s, read.columns, scores, read.count)
    for i in range(read.count):
        j = read.columns[i]
        # While the check is incomplete, even a column that cannot enter must make way for others.
        if (scores[i] > strong * s.screen.unit[j] or not result.complete) and can_move(s, j):
            push(&admitted, j, read.values[i], True)
            result.violators += scores[i] > level * s.screen.unit[j]
    return admit(s, admitted)


cdef int list_suspects(Solver* s, double level, Entries* suspects) except -1 nogil:
    """List the columns that may pass `level`, with their scores."""
    cdef Residual* r = s.screening
    cdef double kept, distance = r.ops.drift(r, &kept)
    age(r)
    if not (distance >= 0 and 0 < fabs(kept) < INFINITY):  # a bound of NaN would never be looked at
        kept, distance = 1, INFINITY
    # In the working set the bound is -inf, and a column left out has l1 = inf: neither crosses.
    suspects.count = s.penalty.grow_bounds(s, fabs(kept), distance if is_on(SKIPPING) else INFINITY,
                                           level, suspects.columns)
    spend(s.host, s.design.p + r.size)
    tally(s.host, COLUMNS_BOUNDED, suspects.count)
    r.ops.bounds(r, suspects.columns, suspects.count, suspects.values)
    suspects.count = s.penalty.renew_bounds(s, suspects[0], level)
    return 0


cdef bint keep_likeliest(Solver* s, Entries* suspects, Py_ssize_t most,
                         double level) noexcept nogil:
    """Return whether all that are dropped are under `level`."""
    cdef Py_ssize_t i, count = suspects.count
    cdef double* scores = suspects.values
    cdef bint complete = True
    for i in range(count):
        scores[i] = s.screen.scores[i] = scores[i] / s.screen.unit[suspects.columns[i]]
    cdef double least = kth_largest(s.screen.scores, count, most)
    suspects.count = 0
    for i in range(count):
        complete &= not least > scores[i] > level
        push(suspects, suspects.columns[i], scores[i], scores[i] >= least)
    return complete


cdef void prune(Solver* s, double next_level) noexcept nogil:
    """Hand back zero coefficients unlikely to enter. No step may follow the last check."""
    cdef const Coordinate* c
    cdef double* scores = s.screen.scores
    cdef Py_ssize_t i
    for i in range(s.size):
        c = s.coordinates + i
        scores[i] = dual_score(s.correlation[i], c.lower, c.upper)
        # Under a changing Hessian η is extrapolated, with the columns that have just left in it.
        if c.w or c.factored or c.earlier_w and not s.hessian.is_constant:
            scores[i] = INFINITY
    s.penalty.pool_scores(s, s.columns, scores, s.size)
    hand_back(s, scores, strong_level(s.l1_level, next_level, s.screen.lookahead))


cdef void hand_back(Solver* s, const double* scores, double level) noexcept nogil:
    """Take out of the working set the columns whose scores are under `level`."""
    cdef Py_ssize_t i, kept = 0
    cdef int j
    for i in range(s.size):
        j = s.columns[i]
        if scores[i] < level * s.screen.unit[j]:
            s.position[j], s.screen.bound[j] = -1, as_bound(s.correlation[i])
            s.n_unpenalised -= s.l1[j] == 0
            continue
        if kept < i:
            s.coordinates[kept], s.correlation[kept] = s.coordinates[i], s.correlation[i]
            s.columns[kept], s.position[j] = j, kept
        kept += 1
    s.size = kept


cdef double l1_max(Solver* s) except -1 nogil:
    """The lowest L1 level that holds every penalised coefficient at zero, as they all are now."""
    cdef double level = l1_max_inside(s)
    cdef Py_ssize_t max_admitted = 8
    cdef Check result = Check(violators=0, complete=not s.screen.is_on)
    while not result.complete:
        check(s, level, level, max_admitted, &result)
        level, max_admitted = l1_max_inside(s), 8 * max_admitted
    return level


cdef double l1_max_inside(Solver* s) noexcept nogil:
    """Also note the scale of the column that enters there."""
    cdef double level = 0, score
    cdef double* scores = s.screen.scores
    cdef const Coordinate* c
    cdef Py_ssize_t i
    for i in range(s.size):
        c = s.coordinates + i
        score = dual_score(s.correlation[i], c.lower, c.upper)
        scores[i] = score if c.l1 and score > NOISE_MARGIN * s.certificate.noise * c.norm else 0
    s.null.first_scale = 0
    s.penalty.pool_scores(s, s.columns, scores, s.size)
    for i in range(s.size):
        score = scores[i] / s.screen.unit[s.columns[i]] if scores[i] else 0
        if score and score >= level:
            s.null.first_scale = max(s.null.first_scale * (score == level),
                                     scale_seen(s, s.columns[i]))
            level = score
    return level


cdef inline double scale_seen(const Solver* s, Py_ssize_t j) noexcept nogil:
    """The column's size to the penalty."""
    return sqrt(s.design.weighting.square[j]) / s.l1[j]

"""Shuffled coordinate descent with momentum, for large sparse supports.

Each sweep takes the columns in a new order, from a point extrapolated as Nesterov (1983) does. The
momentum grows while the sweeps agree with it, and otherwise shrinks (O'Donoghue and Candès 2015).
That has no proof, so a round that does not lower the objective is dropped.

Only the differences from an exact anchor, the solver's w and its correlations, are in single
precision, so any accuracy is reached and no certificate sees these numbers. Up to eight alphas
share the sweeps, each in a lane of one vector.

Columns are scaled to norm 1, the Hessian by its scale, and correlations by `unit`.
"""

cdef double AGREEMENT = 0.9  # of a sweep's steps with the whole change, at which the age grows
cdef double BRAKE = 0.8  # on the age, which sets the momentum
cdef double KEPT_AGE = 0.7  # from one anchor to the next


cdef struct Momentum:
    Singles copy
    Shuffled work
    Py_ssize_t lanes
    int* places  # of the columns that take part, in the working set
    int* columns
    double unit
    double ages[MOST_LANES]  # the momentum is (age - 1) / (age + 2)
    double first, decrease  # what the first and the last of some sweeps gained
    double age  # at the end of the last round
    Py_ssize_t failures
    float* room


cdef int open_lanes(Solver* s, const double* alphas, Py_ssize_t lanes) except -1 nogil:
    """Set up sweeps from the present w, on the working set's columns that can move."""
    cdef Momentum* m = s.momentum
    cdef Shuffled* work = &m.work
    cdef Py_ssize_t i, k = 0, lane
    cdef const Coordinate* c
    reserve(s.pool, &m.places, 2 * s.size * sizeof(int))
    m.columns = m.places + s.size
    for i in range(s.size):
        c = s.coordinates + i
        m.places[k], m.columns[k] = i, s.columns[i]
        k += c.norm > 0 and c.lower < c.upper
    reserve(s.pool, &work.spans, 2 * k * sizeof(Span))
    copy_singles(&m.copy, &s.by_rows, m.columns, k, work.spans)
    work.order = <Span*> memcpy(work.spans + k, work.spans, k * sizeof(Span))
    work.entries, work.is_narrow, work.n, work.m = m.copy.entries, m.copy.is_narrow, m.copy.n, k
    cdef Py_ssize_t vector = round_up((work.n + 1) * lanes, 16), records = k * N_FIELDS * lanes
    reserve(s.pool, &m.room, (3 * vector + records + 2 * k) * sizeof(float))
    work.residual = <float*> memset(m.room, 0, 3 * vector * sizeof(float))
    work.earlier, work.weights = m.room + vector, m.room + 2 * vector
    work.records = m.room + 3 * vector
    work.limits = work.records + records if s.has_bounds else NULL
    m.lanes, m.unit = lanes, sqrt(s.datafit.residual_square(s)) or 1
    for lane in range(lanes):
        m.ages[lane] = 1
    for i in range(k):
        describe_column(s, i, alphas)
    return spend(s.host, 20 * k * lanes + vector)


cdef inline float* record_of(const Momentum* m, Py_ssize_t i, Py_ssize_t field) noexcept nogil:
    return m.work.records + (i * N_FIELDS + field) * m.lanes


cdef inline double step_unit(const Solver* s, const Coordinate* c) noexcept nogil:
    return s.momentum.unit / (c.norm * s.hessian.scale)


cdef inline float as_single(double value) noexcept nogil:
    """Bounded, so that no product of two overflows."""
    return min(max(value, -1e18), 1e18)


cdef inline void describe_column(Solver* s, Py_ssize_t i, const double* alphas) noexcept nogil:
    """The slopes at the anchor are summed exactly, and only then rounded."""
    cdef Momentum* m = s.momentum
    cdef const Coordinate* c = s.coordinates + m.places[i]
    cdef double ratio = s.options.l1_ratio, by_slope = 1 / (c.norm * m.unit), slope, l1
    cdef double by_step = 1 / step_unit(s, c)
    cdef Py_ssize_t lane, lanes = m.lanes
    cdef float* own = record_of(m, i, 0)
    for lane in range(lanes):
        slope = s.correlation[m.places[i]] - alphas[lane] * (1 - ratio) * c.l2 * c.w
        l1 = alphas[lane] * ratio * c.l1
        own[SLOPE_ABOVE * lanes + lane] = as_single((slope - l1) * by_slope)
        own[SLOPE_BELOW * lanes + lane] = as_single((slope + l1) * by_slope)
        own[KINK * lanes + lane] = as_single(-c.w * by_step)
        own[STEP * lanes + lane] = own[EARLIER_STEP * lanes + lane] = 0
    if m.work.limits:
        m.work.limits[2 * i] = as_single((c.lower - c.w) * by_step)
        m.work.limits[2 * i + 1] = as_single((c.upper - c.w) * by_step)


cdef void weigh_lane(Solver* s, Py_ssize_t lane, const double* curvatures) noexcept nogil:
    """Give a lane its rows' weights, times these curvatures unless they are NULL."""
    cdef Momentum* m = s.momentum
    rows_to_singles(s.design, curvatures, 1 / s.hessian.scale, m.lanes, m.work.weights + lane)


cdef void weigh_columns(Solver* s, const double* alphas) noexcept nogil:
    """Once every lane has its weights: the columns' means and curvatures under them."""
    cdef Momentum* m = s.momentum
    cdef Shuffled* work = &m.work
    cdef Py_ssize_t i, lane, lanes = m.lanes
    cdef const Coordinate* c
    cdef float* own
    cdef float mean, square, ridge
    cdef float totals[MOST_LANES]
    cdef float inverses[MOST_LANES]
    cdef bint is_known = s.hessian.is_constant
    if not is_known:
        simd.weigh_columns[lanes > 1](work)
        sum_lanes(work.weights, work.n, lanes, totals)
    for lane in range(lanes):
        work.total[lane] = s.design.weighting.count if is_known else totals[lane]
        inverses[lane] = s.has_intercept / max(work.total[lane], <float> 1e-18)
    for i in range(work.m):
        c, own = s.coordinates + m.places[i], record_of(m, i, 0)
        ridge = as_single((1 - s.options.l1_ratio) * alphas[0] * c.l2
                          / (c.norm * c.norm * s.hessian.scale))
        mean, square = mean_of_singles(s.design, m.columns[i]) * s.design.weighting.root / c.norm, 1
        for lane in range(lanes):
            if not is_known:
                mean = own[MEAN * lanes + lane] * inverses[lane]
                square = (own[SQUARE * lanes + lane] * SINGLE_DAMPING + LEAST_SINGLE_CURVATURE
                          - mean * own[MEAN * lanes + lane])
            own[MEAN * lanes + lane], own[SQUARE * lanes + lane] = mean, square
            own[INVERSE * lanes + lane] = 1 / (square + ridge * <float> (alphas[lane] / alphas[0]))
    if is_known and not s.design.weighting.roots:
        work.weights = NULL  # rows that do not count were left out of the copy


cdef void sum_lanes(const float* values, Py_ssize_t n, Py_ssize_t lanes, float* out) noexcept nogil:
    cdef double sums[MOST_LANES]
    cdef Py_ssize_t i, lane
    memset(sums, 0, sizeof(sums))
    for i in range((n * lanes + MOST_LANES - 1) // MOST_LANES):  # a vector's padding is zeros
        for lane in range(MOST_LANES):
            sums[lane] += values[i * MOST_LANES + lane]
    for lane in range(lanes):
        out[lane] = sums[lane] if lanes > 1 else sum_of(sums, MOST_LANES)


cdef inline Py_ssize_t random_below(uint64_t* seed, Py_ssize_t count) noexcept nogil:
    """By Knuth's congruential generator."""
    seed[0] = seed[0] * <uint64_t> 6364136223846793005ULL + 1442695040888963407ULL
    return (seed[0] >> 32) * count >> 32


cdef inline double next_age(double age, double along, double energy) noexcept nogil:
    return age + 1 if along >= AGREEMENT * energy else max(BRAKE * age, 1)


cdef double sweep_lanes(Solver* s) except -1 nogil:
    """Return the most that a lane's objective fell by, roughly; infinite if one has blown up."""
    cdef Momentum* m = s.momentum
    cdef Shuffled* work = &m.work
    cdef Py_ssize_t i, other, lane
    cdef double energy = 0
    for i in range(work.active - 1, 0, -1):  # Fisher and Yates
        other = random_below(&work.seed, i + 1)
        work.order[i], work.order[other] = work.order[other], work.order[i]
    for lane in range(m.lanes):
        work.momentum[lane] = (m.ages[lane] - 1) / (m.ages[lane] + 2)
    simd.shuffled_sweep[m.lanes > 1](work)
    for lane in range(m.lanes):
        m.ages[lane] = next_age(m.ages[lane], work.along[lane], work.energy[lane])
        energy = max(energy, work.energy[lane]) if work.energy[lane] < 1e18 else INFINITY
    tally(s.host, SHUFFLED_SWEEPS, 1)
    spend(s.host, work.active * s.residual.column_cost + work.n * m.lanes)
    return energy * m.unit * m.unit / s.hessian.scale / 2


cdef Py_ssize_t sweep_until(Solver* s, double threshold, double share,
                            Py_ssize_t most) except -1 nogil:
    """Sweep until one gains under `threshold`, or this share of the first. Count them.

    Idle zeros are passed over, but are looked at again whenever the gain has fallen far.
    """
    cdef Momentum* m = s.momentum
    cdef Py_ssize_t sweeps = 1
    cdef bint was_whole = True
    m.work.active, m.work.margin = m.work.m, IDLE_MARGIN
    m.first = m.decrease = sweep_lanes(s)
    cdef double review = IDLE_REVIEW * m.first
    if not s.hessian.is_constant:  # a model is no better than its step is short
        share = max(share, min(MOST_FORCING, sqrt(m.first / s.certificate.objective)))
    if s.effort.is_cold and m.lanes == 1 and not s.effort.is_stage:  # a round costs several sweeps
        threshold = min(threshold, (ROUGH_COLD_GAIN if s.effort.is_rough else COLD_GAIN) * m.first)
    threshold = max(threshold, max(share, SINGLE_FLOOR) * m.first)
    while sweeps < most and (threshold < m.decrease < INFINITY or not was_whole):
        if m.decrease < max(review, threshold):
            m.work.active, review = m.work.m, IDLE_REVIEW * m.decrease
        was_whole = m.work.active == m.work.m or m.lanes == 1  # whose round checks them all
        m.decrease, sweeps = sweep_lanes(s), sweeps + 1
    return sweeps


cdef inline double coefficient_in(const Solver* s, Py_ssize_t i, Py_ssize_t lane,
                                  double unit) noexcept nogil:
    """The w of a lane, given its `step_unit`. Its kink and its bounds are met exactly."""
    cdef const Momentum* m = s.momentum
    cdef const Coordinate* c = s.coordinates + m.places[i]
    cdef float step = record_of(m, i, STEP)[lane]
    if m.work.limits and not m.work.limits[2 * i] < step < m.work.limits[2 * i + 1]:
        return c.lower if step <= m.work.limits[2 * i] else c.upper
    if step == record_of(m, i, KINK)[lane]:
        return 0
    return min(max(c.w + step * unit, c.lower), c.upper)


cdef bint has_descended(const Solver* s) noexcept nogil:
    """Whether the one lane's quadratic is under the anchor's."""
    cdef const Momentum* m = s.momentum
    cdef const float* own
    cdef double gain = 0, squares = 0, step, kink, value
    cdef const Coordinate* c
    cdef Py_ssize_t i
    for i in range(m.work.m):
        c, own = s.coordinates + m.places[i], record_of(m, i, 0)
        step, kink = own[STEP], own[KINK]
        gain += (own[SLOPE_ABOVE] * (max(step, kink) - max(kink, 0))
                 + own[SLOPE_BELOW] * (min(step, kink) - min(kink, 0)))
        squares += step * step * s.l2_level * c.l2 / (c.norm * c.norm * s.hessian.scale)
    for i in range(m.work.n):
        value = m.work.residual[i]
        squares += value * value / (max(m.work.weights[i], 1e-30) if m.work.weights else 1)
    if s.has_intercept:
        squares -= (<double> m.work.residual[m.work.n]) ** 2 / max(m.work.total[0], 1e-18)
    return gain >= squares / 2


cdef int momentum_round(Solver* s, const Round* round) except -1 nogil:
    cdef Momentum* m = s.momentum
    if round.guess:
        move_to_guess(s, round.guess)
        refresh_correlation(s)
    open_lanes(s, &s.alpha, 1)
    weigh_lane(s, 0, s.datafit.curvatures(s))
    weigh_columns(s, &s.alpha)
    m.ages[0] = max(KEPT_AGE * m.age, 1)
    cdef Py_ssize_t i, sweeps = sweep_until(
        s, min(s.effort.threshold, round.target_gap), ROUGH_GAIN if s.effort.is_rough else 0,
        <Py_ssize_t> min(round.budget, steps_left(s)))
    s.n_iter, m.age = s.n_iter + sweeps, m.ages[0]
    cdef Entries moves = no_entries(s)
    cdef Coordinate* c
    cdef double w
    if m.decrease < INFINITY and has_descended(s):
        for i in range(m.work.m):
            c = s.coordinates + m.places[i]
            w = coefficient_in(s, i, 0, step_unit(s, c))
            push(&moves, m.columns[i], w - c.w, w != c.w)
            c.w = w
        subtract(s.residual, moves)
    else:
        m.failures, m.age, m.decrease = m.failures + 1, 1, 0
    certify(s)
    s.hessian.is_stale = True  # the columns are weighed anew in any case
    s.effort.wants_check = sweeps > CHECKED_SWEEPS
    if not s.effort.is_rough:
        adapt_threshold(s, m.decrease, round.target_gap)
    return 0


cdef bint momentum_applies(const Solver* s) noexcept nogil:
    return (s.residual != &s.by_gram and is_mostly_zeros(s.design) and s.design.n_vectors == 1
            and not s.hessian.is_loose and s.penalty.is_separable and s.alpha > 0
            and not needs_no_sweeps(s) and s.momentum.failures < MOST_MOMENTUM_FAILURES
            and is_on(MOMENTUM))


cdef void start_momentum(Solver* s) noexcept nogil:
    """The order depends on the problem alone, so that results repeat."""
    s.momentum.failures, s.momentum.work.seed, s.momentum.age = 0, 0, 1


cdef Method momentum = Method(
    applies=momentum_applies, take_round=momentum_round, is_newton=False, cost=NULL,
    start=start_momentum, learn=NULL)

"""Solve the next eight alphas of a sparse path together, each in a lane of the shuffled sweeps.

An entry of X then costs one vector operation for all eight. The results are only starts: each is
loaded exactly at its own alpha, where it is certified or finished like any other guess.
"""


cdef struct Lanes:
    double alphas[MOST_LANES]
    double intercepts[MOST_LANES]  # while they are solved, what each adds to η beyond its columns
    Py_ssize_t count, next
    # The solutions, on the same columns, and room for one's non-zeros.
    int* columns
    double* values
    Py_ssize_t width
    double decrease  # at which the last sweeps stopped,
    double shortfall  # and the factor on it that would just have met their gaps
    double* rows  # scratch


cdef inline bint has_start(const Solver* s, double alpha) noexcept nogil:
    return s.lanes.next < s.lanes.count and s.lanes.alphas[s.lanes.next] == alpha


cdef void forget_lanes(Solver* s) noexcept nogil:
    s.lanes.count, s.lanes.shortfall = 0, 0


cdef int solve_lanes(Solver* s, const double* alphas, Py_ssize_t count,
                     double last_step) except -1 nogil:
    """From the solution at the present alpha, which was `last_step` under the one before.

    Return the number of sweeps.
    """
    cdef Lanes* lanes = s.lanes
    cdef Momentum* m = s.momentum
    cdef Check outside
    cdef Py_ssize_t lane, sweeps = 0, most = min(MOST_LANE_SWEEPS, s.options.max_iter)
    cdef double level = LANE_LEVEL * alphas[count - 1] * s.options.l1_ratio, largest = 0
    cdef double threshold = (lanes.decrease * min(max(lanes.shortfall, 1e-3), 1e2)
                             if lanes.shortfall else min(s.effort.threshold, allowed_gap(s)))
    for lane in range(MOST_LANES):
        lanes.alphas[lane], lanes.intercepts[lane] = alphas[min(lane, count - 1)], 0
    if s.screen.is_on:
        check(s, level, level, 2 * s.size, &outside)
    open_lanes(s, lanes.alphas, MOST_LANES)
    extrapolate_lanes(s, last_step)
    lanes.count = lanes.next = 0
    while sweeps < most:
        linearise_lanes(s, sweeps == 0)
        sweeps += sweep_until(s, threshold, 0 if s.hessian.is_constant else MOST_FORCING,
                              most - sweeps)
        if m.decrease == INFINITY:
            return abandon_lanes(s, False)
        for lane in range(MOST_LANES if s.has_intercept else 0):
            lanes.intercepts[lane] += (
                m.work.residual[m.work.n * MOST_LANES + lane] / max(m.work.total[lane], 1e-18)
                * m.unit / (s.design.weighting.root * s.hessian.scale))
        largest = max(largest, m.first)
        if s.hessian.is_constant or m.first <= SINGLE_FLOOR * largest or (
                m.decrease <= threshold and m.first <= TRUSTED_LANES * threshold):
            break
    lanes.count, lanes.decrease, lanes.shortfall = count, m.decrease, INFINITY
    keep_solutions(s)
    return sweeps


cdef void extrapolate_lanes(Solver* s, double last_step) noexcept nogil:
    """Go on in a straight line from the last two solutions, as far as a kink or a bound."""
    cdef Momentum* m = s.momentum
    cdef const Coordinate* c
    cdef Py_ssize_t i, lane
    cdef double slope, low, high, by_step
    cdef float* steps
    for i in range(m.work.m):
        c = s.coordinates + m.places[i]
        if is_smooth(c, s.l1_level):
            by_step = 1 / step_unit(s, c)
            low, high = smooth_range(c, c.w > 0, s.l1_level)
            slope, steps = (c.w - c.earlier_w) / last_step * by_step, record_of(m, i, STEP)
            low, high = as_single((low - c.w) * by_step), as_single((high - c.w) * by_step)
            for lane in range(MOST_LANES):
                steps[lane] = min(max(slope * (s.alpha - s.lanes.alphas[lane]), low), high)


cdef int linearise_lanes(Solver* s, bint is_first) except -1 nogil:
    """Form each lane's residual afresh from its steps, and its quadratic model there."""
    cdef Momentum* m = s.momentum
    cdef Shuffled* work = &m.work
    cdef Py_ssize_t i, lane, n = s.design.weighting.count, size = work.n * MOST_LANES
    cdef double root = s.design.weighting.root
    cdef float* image = <float*> memset(work.earlier, 0, size * sizeof(float))
    simd.shuffled_image[1](work, image)
    if s.hessian.is_constant:
        for lane in range(MOST_LANES if is_first and s.design.weighting.roots else 0):
            weigh_lane(s, lane, NULL)
        if is_first:
            weigh_columns(s, s.lanes.alphas)
        for i in range(size):
            work.residual[i] = -image[i] * work.weights[i] if work.weights else -image[i]
    else:
        reserve(s.pool, &s.lanes.rows, 2 * n * sizeof(double))
        if is_first:
            shift_means(s, -1, s.lanes.intercepts)
        for lane in range(MOST_LANES):
            rows_from_singles(s.design, image + lane, MOST_LANES, m.unit / (root * s.hessian.scale),
                              s.lanes.intercepts[lane], s.lanes.rows)
            s.datafit.linearise(s, s.lanes.rows, s.lanes.rows + n)
            rows_to_singles(s.design, s.lanes.rows, root / m.unit, MOST_LANES, work.residual + lane)
            weigh_lane(s, lane, s.lanes.rows + n)
        weigh_columns(s, s.lanes.alphas)
    sum_lanes(work.residual, work.n, MOST_LANES, work.residual + size)
    memcpy(work.earlier, work.residual, (size + MOST_LANES) * sizeof(float))
    for i in range(work.m):
        memcpy(record_of(m, i, EARLIER_STEP), record_of(m, i, STEP), MOST_LANES * sizeof(float))
    for lane in range(MOST_LANES):
        m.ages[lane] = max(KEPT_AGE * m.ages[lane], 1)
    return 0


cdef void shift_means(const Solver* s, double sign, double* out) noexcept nogil:
    """Add or take off what each lane's steps add to the mean of η, as the columns were copied."""
    cdef const Momentum* m = s.momentum
    cdef const float* steps
    cdef double mean
    cdef Py_ssize_t i, lane
    for i in range(m.work.m if s.has_intercept else 0):
        mean = mean_of_singles(s.design, m.columns[i]) * step_unit(s, s.coordinates + m.places[i])
        steps = record_of(m, i, STEP)
        for lane in range(MOST_LANES):
            out[lane] += sign * mean * steps[lane]


cdef int keep_solutions(Solver* s) except -1 nogil:
    cdef Lanes* lanes = s.lanes
    cdef const Momentum* m = s.momentum
    cdef Py_ssize_t i, lane, width = m.work.m
    cdef double anchor, w, unit
    reserve(s.pool, &lanes.columns, 2 * width * sizeof(int))
    reserve(s.pool, &lanes.values, (MOST_LANES + 1) * width * sizeof(double))
    memcpy(lanes.columns, m.columns, width * sizeof(int))
    lanes.width = width
    shift_means(s, 1, lanes.intercepts)
    s.datafit.intercepts(s, &anchor)
    for i in range(width):
        unit = step_unit(s, s.coordinates + m.places[i])
        for lane in range(MOST_LANES):
            w = lanes.values[lane * width + i] = coefficient_in(s, i, lane, unit)
            lanes.intercepts[lane] -= w * s.design.weighting.centre[m.columns[i]]
    for lane in range(MOST_LANES):
        lanes.intercepts[lane] += anchor
    return 0


cdef int take_start(Solver* s, double objective) except -1 nogil:
    """Load the next lane's solution, and certify it. Go back if it is above this objective."""
    cdef Lanes* lanes = s.lanes
    cdef const double* row = lanes.values + lanes.next * lanes.width
    cdef Entries listed = Entries(columns=lanes.columns + lanes.width, count=0,
                                  values=lanes.values + MOST_LANES * lanes.width)
    cdef Py_ssize_t i
    for i in range(lanes.width):
        push(&listed, lanes.columns[i], row[i], row[i] != 0)
    cdef Solution start = Solution(columns=listed.columns, values=listed.values, count=listed.count,
                                   intercepts=&lanes.intercepts[lanes.next])
    lanes.next += 1
    load(s, &start)
    measure(s)
    if s.certificate.objective <= objective + allowed_gap(s):
        if not s.certificate.entering:
            lanes.shortfall = min(lanes.shortfall, (allowed_gap(s) / s.certificate.gap)
                                  ** (1 if s.l2_level else 2))
        return 0
    return abandon_lanes(s, True)


cdef int abandon_lanes(Solver* s, bint has_moved) except -1 nogil:
    """Load the last alpha's solution again, which also puts the loss back at its η."""
    cdef Lanes* lanes = s.lanes
    s.momentum.failures, lanes.count, lanes.shortfall = s.momentum.failures + 1, 0, 0
    reserve(s.pool, &lanes.columns, s.size * sizeof(int))
    reserve(s.pool, &lanes.values, s.size * sizeof(double))
    cdef Entries listed = Entries(columns=lanes.columns, values=lanes.values, count=0)
    cdef Py_ssize_t i
    cdef double w
    for i in range(s.size):
        w = s.coordinates[i].earlier_w if has_moved else s.coordinates[i].w
        push(&listed, s.columns[i], w, w != 0)
    cdef Solution last = Solution(columns=listed.columns, values=listed.values, count=listed.count,
                                  intercepts=NULL)
    load(s, &last)
    measure(s)
    return 0

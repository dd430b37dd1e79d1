"""The elastic net's penalty on one coefficient, within bounds (Zou and Hastie 2005).

    h(w) = l1·|w| + l2·w²/2,  lower <= w <= upper
"""


cdef inline double dual_score(double correlation, double lower, double upper) noexcept nogil:
    """A zero coefficient's correlation, in whichever direction its bounds allow."""
    return max(correlation if upper else 0, -correlation if lower else 0)


cdef inline double subgradient_slope(const Coordinate* c, double correlation, double l1_level,
                                     double l2_level) noexcept nogil:
    """The slope of the steepest way down in this coefficient, signed; 0 where it is optimal."""
    cdef double l1 = l1_level * c.l1, slope = correlation - l2_level * c.l2 * c.w
    cdef double up = slope - (l1 if c.w >= 0 else -l1), down = slope + (l1 if c.w <= 0 else -l1)
    return (max(up, 0) if c.w < c.upper else 0) + (min(down, 0) if c.w > c.lower else 0)


cdef inline double penalty_at(const Coordinate* c, double w, double l1_level,
                              double l2_level) noexcept nogil:
    return fabs(w) * (l1_level * c.l1 + l2_level * c.l2 * fabs(w) / 2)


cdef inline double prox(const Coordinate* c, double v, double l1, double l2) noexcept nogil:
    """The w within the bounds that maximises v·w - l1·|w| - l2·w²/2, for l2 > 0."""
    return min(max(copysign(max(fabs(v) - l1, 0), v) / l2, c.lower), c.upper)


cdef inline double fenchel_gap(const Coordinate* c, double v, double l1, double l2) noexcept nogil:
    """h(w) + h*(v) - v·w, where the conjugate h*(v) is v·z - h(z) at its maximiser z."""
    if not fabs(v) > l1 * (1 + 2 * DBL_EPSILON):  # the margin is the rounding of v's scaling
        return l1 * fabs(c.w) + c.w * (l2 * c.w / 2 - v)
    cdef double z = prox(c, v, l1, l2) if l2 else c.upper if v > 0 else c.lower
    return l1 * (fabs(c.w) - fabs(z)) + (c.w - z) * (l2 * (c.w + z) / 2 - v)


cdef double elastic_net_value(const Solver* s) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(s.size):
        total += penalty_at(s.coordinates + i, s.coordinates[i].w, s.l1_level, s.l2_level)
    return total


cdef Summary summarise_coordinates(Solver* s) noexcept nogil:
    return Summary(coordinates=s.coordinates, correlation=s.correlation, size=s.size,
                   misalignment=0, hidden_support=0, height=0)


cdef void keep_scores(const Solver* s, const int* columns, double* scores,
                      Py_ssize_t count) noexcept nogil:
    pass


cdef Py_ssize_t grow_each_bound(Solver* s, double kept, double distance, double level,
                                int* crossed) noexcept nogil:
    return simd.grow_bounds(s.screen.bound, kept, s.design.drift_norm, distance,
                            s.l1 if s.screen.has_scales else NULL, level, s.design.p, crossed)


cdef inline double as_bound(double correlation) noexcept nogil:
    """A model's residual can overflow where a fit runs off."""
    return fabs(correlation) if correlation == correlation else INFINITY


cdef Py_ssize_t renew_each_bound(Solver* s, Entries listed, double level) noexcept nogil:
    cdef Entries kept = Entries(columns=listed.columns, values=listed.values, count=0)
    cdef const double* unit = s.screen.unit if s.screen.has_scales else NULL
    cdef Py_ssize_t i
    for i in range(listed.count):
        s.screen.bound[listed.columns[i]] = as_bound(listed.values[i])
    s.penalty.pool_scores(s, listed.columns, listed.values, listed.count)
    for i in range(listed.count):
        # Within one array, loads would wait for the stores of a `push` without this branch.
        if listed.values[i] > level * (unit[listed.columns[i]] if unit else 1):
            push(&kept, listed.columns[i], listed.values[i], True)
    return kept.count


cdef Penalty elastic_net = Penalty(
    is_separable=True, value=elastic_net_value, summarise=summarise_coordinates,
    pool_scores=keep_scores, describe=NULL, rise=NULL, grow_bounds=grow_each_bound,
    renew_bounds=renew_each_bound)


cdef inline const Penalty* penalty_now(const Solver* s) noexcept nogil:
    """Without its L1 term, every penalty is the elastic net's."""
    return s.penalty if s.l1_level else &elastic_net


cdef inline double penalty_value(const Solver* s) noexcept nogil:
    return penalty_now(s).value(s)

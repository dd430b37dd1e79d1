"""One alpha on a small Gram matrix, with no working set: see simd/settle.h.

Whatever this cannot certify goes to the other methods, from as far as it got.
"""


cdef struct Settler:
    Settling kernel
    bint applies
    double* dense  # zeros between calls
    Entries reached


cdef int settle(Solver* s, const Target* target, Solution* start, double alpha, Kept kept,
                Output* out) except -1 nogil:
    """Append the point and return True; or else perhaps improve the start."""
    if not s.settler:
        open_settler(s)
    cdef Settling* q = &s.settler.kernel
    if not (s.settler.applies and alpha * s.options.l1_ratio > 0 and start.count <= SMALL_SIDE
            and not target.excess and is_on(SETTLING)):
        return False
    if kept != NEW_COLUMNS:
        improve_start(s, target, start, alpha)
    q.is_factored &= kept == SAME_COLUMNS and q.l2_level == alpha * (1 - s.options.l1_ratio)
    q.l1_level, q.l2_level = alpha * s.options.l1_ratio, alpha * (1 - s.options.l1_ratio)
    place_start(s.settler, start)
    q.steps = q.updates = 0
    tally(s.host, REFACTORISATIONS, not q.is_factored)
    cdef double gap = simd.settle(q, target.xy, target.square)
    q.is_factored = gap < INFINITY
    tally(s.host, NEWTON_STEPS, q.steps)
    tally(s.host, FACTOR_UPDATES, q.updates)
    spend(s.host, 500 + q.steps * (q.p + q.k) * q.k)

    cdef Entries reached = list_support(s.settler)
    cdef double scale = sqrt(target.square), intercept = target.centre
    cdef Py_ssize_t i
    for i in range(reached.count):
        scale += fabs(reached.values[i]) * sqrt(q.square[reached.columns[i]])
        intercept -= reached.values[i] * s.design.weighting.centre[reached.columns[i]]
    cdef double rounding = DBL_EPSILON * scale * scale
    if not gap + 4 * rounding <= s.options.tol * target.square / 2:
        start.columns, start.values, start.count = reached.columns, reached.values, reached.count
        return False
    make_room_for_point(out, reached.count, 1)
    memcpy(out.columns + out.n_values, reached.columns, reached.count * sizeof(int))
    memcpy(out.values + out.n_values, reached.values, reached.count * sizeof(double))
    out.intercepts[out.n_points] = intercept
    out.points[out.n_points] = Point(
        alpha=alpha, intercept=intercept, gap=gap + rounding, n_iter=q.steps, converged=True,
        r2=1 - 2 * q.loss / target.square if target.square else 1, n_nonzero=reached.count,
        separated=False)
    out.n_points, out.n_values = out.n_points + 1, out.n_values + reached.count
    tally(s.host, SETTLED, 1)
    return True


cdef int open_settler(Solver* s) except -1 nogil:
    cdef Settler* own = <Settler*> allocate_zeros(s.pool, sizeof(Settler))
    cdef Settling* q = &own.kernel
    cdef Py_ssize_t j, p = s.design.p, stride = round_up(p + 1, 8), size = packed_row(SMALL_SIDE)
    s.settler = own
    if not (s.design.gram != NULL and p <= SETTLED_COLUMNS and s.hessian.is_constant
            and s.penalty == &elastic_net and not s.options.relax and is_on(NEWTON)):
        return 0
    q.p, q.gram, q.square, q.l1 = p, s.design.gram, s.design.weighting.square, s.l1
    q.margin, q.most_steps = tie_margin(s), min(s.options.max_iter, MOST_SETTLING_STEPS)
    q.slope, q.packed = zeros(s.pool, 6 * stride), doubles(s.pool, 2 * size)
    q.up, q.down, q.l2 = q.slope + stride, q.slope + 2 * stride, q.slope + 3 * stride
    own.dense, own.reached.values = q.slope + 4 * stride, q.slope + 5 * stride
    q.triangle, own.reached.columns = q.packed + size, integers(s.pool, stride)
    for j in range(p):
        if (s.l1[j] < DBL_MIN or -INFINITY < lower_bound(s, j) < 0
                or 0 < upper_bound(s, j) < INFINITY):
            return 0
        q.up[j] = 1 / s.l1[j] if upper_bound(s, j) else 0
        q.down[j] = -1 / s.l1[j] if lower_bound(s, j) else 0
        q.l2[j] = s.l1[j] * column_scale(s, j)
    own.applies = True
    return 0


cdef void place_start(Settler* own, const Solution* start) noexcept nogil:
    """Keep the factor's order if it has just these columns, and otherwise take the feasible ones."""
    cdef Settling* q = &own.kernel
    cdef Py_ssize_t a, i
    cdef int j
    q.is_factored &= q.k == start.count
    for i in range(start.count):
        j = start.columns[i]
        own.dense[j] = start.values[i] if (q.up if start.values[i] > 0 else q.down)[j] else 0
    for a in range(q.k if q.is_factored else 0):
        q.is_factored &= own.dense[q.columns[a]] != 0
    if not q.is_factored:
        q.k = 0
        for i in range(start.count):
            q.columns[q.k] = start.columns[i]
            q.k += own.dense[start.columns[i]] != 0
    for a in range(q.k):
        j = q.columns[a]
        q.values[a], q.signs[a], own.dense[j] = own.dense[j], copysign(1, own.dense[j]), 0


cdef Entries list_support(Settler* own) noexcept nogil:
    """In rising order, by insertion: most of it is so already."""
    cdef const Settling* q = &own.kernel
    cdef Entries listed = own.reached
    cdef Py_ssize_t a, at
    for a in range(q.k):
        if 0 < fabs(q.values[a]) < INFINITY:
            at, listed.count = listed.count, listed.count + 1
            while at and listed.columns[at - 1] > q.columns[a]:
                listed.columns[at], listed.values[at] = listed.columns[at - 1], listed.values[at - 1]
                at -= 1
            listed.columns[at], listed.values[at] = q.columns[a], q.values[a]
    return listed

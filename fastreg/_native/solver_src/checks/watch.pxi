"""Which columns can enter along the next stretch of a homotopy.

While alpha falls to a horizon, the residual stays near its present tangent. A column's correlation
is linear along that line, so bounds at its two ends hold between them, and a departure d from it
adds at most ‖x‖‖d‖. Only the columns that this cannot keep under alpha are watched.
"""

cdef double WATCH_MARGIN = 0.1  # the share of alpha that the departure may add to a correlation
cdef double FIRST_REACH = 0.1, LEAST_REACH = 0.002, WHOLE_REACH = 4


cdef struct Watch:
    Residual* scratch
    Entries listed  # the watched columns, with their correlations
    double* slopes  # what those gain as alpha falls by 1
    double* norms  # this and the next four are by column
    bint* is_active
    int* every
    double* near  # bounds at the start,
    double* far  # and at the horizon
    Py_ssize_t n, renewals  # n is 0 with a Gram matrix, where all columns are watched
    double* residual
    double* direction  # what the residual gains as alpha falls by 1
    double* tangent  # the direction at the start
    double* departure
    double start, horizon, reach  # reach = log(start / horizon)
    double radius  # the departure's norm may be this times alpha
    bint is_on_tangent


cdef double open_watch(Watch* watch, Residual* r) except -1 nogil:
    """Start from the residual in r, and return an alpha that no correlation exceeds."""
    cdef Py_ssize_t j, p = r.design.p, n = 0 if r.design.gram else r.weighting.count
    memset(watch, 0, sizeof(Watch))
    watch.scratch, watch.n, watch.reach = r, n, FIRST_REACH
    watch.listed.columns, watch.every = integers(r.pool, p + 1), integers(r.pool, p)
    watch.is_active = <bint*> allocate_zeros(r.pool, p * sizeof(bint))
    watch.listed.values, watch.slopes = doubles(r.pool, p + 1), doubles(r.pool, p)
    watch.norms, watch.near, watch.far = doubles(r.pool, p), doubles(r.pool, p), doubles(r.pool, p)
    for j in range(p):
        watch.every[j], watch.norms[j] = j, sqrt(r.weighting.square[j])
        push(&watch.listed, j, 0, not n and watch.norms[j] > 0)
    if not n:
        correlate(r, watch.listed)
        return simd.maximum(watch.listed.values, watch.listed.count)
    watch.residual, watch.direction = doubles(r.pool, n), doubles(r.pool, n)
    watch.tangent, watch.departure = zeros(r.pool, n), zeros(r.pool, n)
    r.ops.extract(r, watch.residual)
    r.ops.bounds(r, watch.every, p, watch.near)
    watch.start = watch.horizon = simd.maximum(watch.near, p)
    return watch.start


cdef int aim_watch(Watch* watch, Entries rates) except -1 nogil:
    """Find the slopes, given what the active coefficients gain as alpha falls by 1."""
    cdef Residual* r = watch.scratch
    memset(r.values, 0, r.size * sizeof(double))
    r.scalar = 0
    subtract(r, rates)
    if watch.n:
        r.ops.extract(r, watch.direction)
    watch.is_on_tangent = False
    return r.ops.dots(r, watch.listed.columns, watch.listed.count, watch.slopes)


cdef bint watch_covers(const Watch* watch, double step, double alpha) noexcept nogil:
    """Whether no unwatched column can enter within a step that ends at this alpha."""
    cdef double square = 0
    cdef Py_ssize_t i
    if not watch.n:
        return True
    if alpha < watch.horizon or watch.is_on_tangent:
        return alpha >= watch.horizon
    for i in range(watch.n):
        square += (watch.departure[i] + step * (watch.direction[i] - watch.tangent[i])) ** 2
    return sqrt(square / watch.n) <= watch.radius * alpha


cdef void move_watch(Watch* watch, double step) noexcept nogil:
    add_multiple(watch.slopes, step, watch.listed.count, watch.listed.values)
    if watch.n:
        add_multiple(watch.direction, step, watch.n, watch.residual)
        add_multiple(watch.direction, step, watch.n, watch.departure)
        add_multiple(watch.tangent, -step, watch.n, watch.departure)


cdef int renew_watch(Watch* watch, double alpha, double wanted, double least, double usual_norm,
                     double noise) except -1 nogil:
    """Start a stretch at alpha, since the last did not cover a step to `wanted`.

    It ends no lower than `least`. A correlation of `noise` times a column's norm counts as none.
    """
    cdef Residual* r = watch.scratch
    cdef Py_ssize_t j, p = r.design.p, n = watch.n
    cdef double room
    if wanted >= watch.horizon:
        watch.reach = max(1.3 * log(watch.start / wanted), LEAST_REACH)
    elif watch.renewals:
        watch.reach *= 2 if watch.is_on_tangent else 1.3
    watch.start = alpha
    watch.horizon = max(alpha * exp(-watch.reach), least) if watch.reach < WHOLE_REACH else least
    watch.radius, watch.is_on_tangent = WATCH_MARGIN / usual_norm, True
    watch.renewals += 1
    if watch.renewals % 8 == 0:  # columns come back soon, so their copies are kept a while
        age(r)

    memcpy(watch.tangent, watch.direction, n * sizeof(double))
    memcpy(watch.departure, watch.residual, n * sizeof(double))
    add_multiple(watch.tangent, alpha - watch.horizon, n, watch.departure)
    r.ops.assign(r, watch.departure)
    r.ops.bounds(r, watch.every, p, watch.far)
    memset(watch.departure, 0, n * sizeof(double))
    r.ops.assign(r, watch.residual)
    r.ops.bounds(r, watch.every, p, watch.near)
    watch.listed.count = 0
    for j in range(p):
        room = 1 - watch.radius * watch.norms[j]
        push(&watch.listed, j, 0, (watch.norms[j] > 0) & (not watch.is_active[j]) & (
            (watch.near[j] >= room * alpha)
            | (watch.far[j] >= room * watch.horizon + noise * watch.norms[j])))
    correlate(r, watch.listed)
    r.ops.assign(r, watch.direction)
    return r.ops.dots(r, watch.listed.columns, watch.listed.count, watch.slopes)

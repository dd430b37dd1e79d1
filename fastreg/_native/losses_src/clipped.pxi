"""Losses whose residual is y - η clipped to a range, so that no row pulls harder than that.

With r = y - η, such a loss is the most of θ·r - softness·θ²/2 over θ in [low, high]. Where the
softness is small or 0, Newton steps work on its augmented Lagrangian (Rockafellar 1976), which also
takes off width·(θ - multiplier)²/2. With the right multipliers that has the loss's own minimum, at
any width. The value and the gap are always those of the loss itself.

A row outside the range has no curvature, so a step could be unbounded. It gets that of the chord to
where the last dual point put it, as in a primal-dual method (Hintermüller and Stadler 2006). That
vanishes once the row is known to stay outside. Damping pulls the chord's end towards 0, where it is
the weight of reweighted least squares.
"""

cdef double FAR_OUTLIER = 100  # units of η
cdef double LEAST_BAND = 1e-9  # the same: the residuals that the width rounds off
# A small gap may hide a long way along a nearly flat edge.
cdef double LEAST_DISTANCE = 3e-3
# The band narrows unless the multipliers' gains fall quickly anyway, or they move only by rounding.
cdef double NARROWING = 0.35, QUICK_FALL = 0.01, MULTIPLIER_NOISE = 1e-13
# It widens after so many steps that each gain this share of the last one's gain.
cdef double MOST_CRAWLS = 3, CRAWL = 0.6, WIDENING = 10
cdef double NEAR_DISTANCE = 0.2  # from which plain Newton steps are tried first
cdef double FELT_DAMPING = 1e-5
cdef double FIRST_DAMPING = 0.2, DAMPING_FALL = 0.15, DAMPING_RISE = 2, LEAST_DAMPING = 1e-10


cdef struct Clipped:
    double low, high, softness
    double width, least_width, damping
    double promise  # what the dual gained when the multipliers last moved
    double gain  # of the last step,
    int crawls  # and how many in a row have crawled
    double* z  # the residual at the last η evaluated, before it is clipped
    double* dual  # the last dual point, within the range
    double* multipliers
    double* scratch
    Ranked* ranked


cdef inline double clip(double z, double low, double high) noexcept nogil:
    z = z if z > low else low
    return z if z < high else high


cdef inline double sharpness(const Clipped* c) noexcept nogil:
    return 1 / c.softness if c.softness else DBL_MAX


cdef inline double width_of(const Clipped* c, double band) noexcept nogil:
    """That with which the residuals in a band of this size have curvature."""
    return max(band / (c.high - c.low) - c.softness, 0)


cdef int open_clipped(Response* d, double low, double high, double softness, const Pieces* pieces,
                      double* intercept) except -1 nogil:
    cdef Py_ssize_t n = d.n
    reserve(d.pool, &d.state, sizeof(Clipped))
    reserve(d.pool, &d.values, 6 * n * sizeof(double))
    cdef Clipped* c = <Clipped*> d.state
    memset(c, 0, sizeof(Clipped))
    c.low, c.high, c.softness, c.damping = low, high, softness, FIRST_DAMPING
    c.z, c.dual, c.multipliers = d.values, d.values + n, d.values + 2 * n
    c.scratch, c.ranked = d.values + 3 * n, <Ranked*> (d.values + 4 * n)
    intercept[0] = pieces.centre(d, d.offset)
    measure_spread(d, intercept[0])
    memcpy(c.dual, c.multipliers, n * sizeof(double))
    c.width = max(width_of(c, d.unit), c.least_width)
    return False


cdef double centre_at_quantile(Response* d, const double* eta, double level) noexcept nogil:
    """Leave y - η in z, less that quantile of it if there is an intercept, and return that."""
    cdef Clipped* c = <Clipped*> d.state
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(d.n):
        c.z[i], total = d.y[i] - (eta[i] if eta else 0), total + d.weights[i]
        c.ranked[i] = Ranked(value=c.z[i], weight=d.weights[i])
    cdef double centre = 0 if d.lacks_intercept else select(c.ranked, d.n, level * total)
    subtract_constant(c.z, centre, d.n, c.z)
    return centre


cdef void measure_spread(Response* d, double intercept) noexcept nogil:
    """Describe y by z, its distances from a quantile. Its unit is their median size."""
    cdef Clipped* c = <Clipped*> d.state
    cdef double* sizes = c.scratch  # of the terms that cancel in a residual
    cdef Py_ssize_t i, count = 0
    cdef double r, pull, total = 0, whole = 0, far = 0, usual_size = 0
    for i in range(d.n):
        r, sizes[i] = fabs(c.z[i]), fabs(intercept) + (fabs(d.offset[i]) if d.offset else 0)
        usual_size += d.weights[i] * sizes[i]
        if r > 8 * DBL_EPSILON * sizes[i]:
            c.ranked[count] = Ranked(value=r, weight=d.weights[i])
            count, total = count + 1, total + d.weights[i]
    d.unit = select(c.ranked, count, total / 2) if count else max(usual_size, sqrt(DBL_MIN))
    d.usual_curvature = min(min(c.high, -c.low) / d.unit, sharpness(c))
    d.magnitude = DBL_EPSILON * d.unit * min(d.unit * sharpness(c), c.high - c.low)
    for i in range(d.n):
        r, pull = fabs(c.z[i]), d.weights[i] * fabs(c.multipliers[i])
        d.magnitude += pull * r + d.weights[i] * sizes[i] * min(
            (r + DBL_EPSILON * sizes[i]) * sharpness(c), max(c.high, -c.low))
        whole, far = whole + pull * r, far + pull * max(r - FAR_OUTLIER * d.unit, 0)
    d.far_share = far / whole if far else 0
    # In a narrower band, the rounding of η would decide the residual.
    c.least_width = width_of(c, LEAST_BAND * d.unit + 1e4 * DBL_EPSILON * usual_size)


cdef double clipped_evaluate(Response* d, const double* eta, double* residual) noexcept nogil:
    cdef Clipped* c = <Clipped*> d.state
    cdef const double* y = d.y
    cdef double* z = c.z
    cdef double* losses = c.scratch
    cdef double low = c.low, high = c.high, half = c.softness / 2, slope = sharpness(c), r, pull
    cdef Py_ssize_t i
    for i in range(d.n):
        r = y[i] - eta[i]
        z[i] = r * slope
        residual[i] = pull = clip(r * slope, low, high)
        losses[i] = pull * (r - half * pull)
    cdef double loss = simd.dot(d.weights, losses, d.n)
    d.smoothing = augmented(d, eta, residual) - loss if c.width else 0
    return loss


cdef double augmented(Response* d, const double* eta, double* residual) noexcept nogil:
    cdef const Clipped* c = <Clipped*> d.state
    cdef const double* y = d.y
    cdef const double* multipliers = c.multipliers
    cdef double* z = c.z
    cdef double* terms = c.scratch
    cdef double low = c.low, high = c.high, softness = c.softness, width = c.width, pull, move
    cdef double slope = 1 / (softness + width), kept = width / (softness + width)
    cdef Py_ssize_t i
    for i in range(d.n):
        z[i] = kept * multipliers[i] + slope * (y[i] - eta[i])
    for i in range(d.n):
        residual[i] = pull = clip(z[i], low, high)
        move = pull - multipliers[i]
        terms[i] = pull * (y[i] - eta[i]) - (softness * pull * pull + width * move * move) / 2
    return simd.dot(d.weights, terms, d.n)


cdef void clipped_curvature(Response* d, double* diagonal) noexcept nogil:
    cdef const Clipped* c = <Clipped*> d.state
    cdef const double* z = c.z
    cdef const double* dual = c.dual
    cdef double low = c.low, high = c.high, kept = 1 - c.damping, end
    cdef double slope = 1 / (c.softness + c.width)
    cdef Py_ssize_t i
    for i in range(d.n):  # DBL_MIN makes 1 of 0 / 0
        end = kept * dual[i]
        diagonal[i] = slope * ((fabs(clip(z[i], low, high) - end) + DBL_MIN)
                               / (fabs(z[i] - end) + DBL_MIN))


cdef double clipped_gap(Response* d, const DualPoint* at) noexcept nogil:
    cdef const Clipped* c = <Clipped*> d.state
    cdef const double* y = d.y
    cdef const double* eta = at.eta
    cdef const double* theta = at.theta
    cdef double* gaps = c.scratch
    cdef double low = c.low, high = c.high, half = c.softness / 2, slope = sharpness(c), t = at.t
    cdef double r, pull
    cdef Py_ssize_t i
    for i in range(d.n):
        r = y[i] - eta[i]
        pull = clip(r * slope, low, high)
        gaps[i] = (pull - t * theta[i]) * (r - half * (pull + t * theta[i]))
    return simd.dot(d.weights, gaps, d.n)


cdef double clipped_scale(const Response* d, const double* theta) noexcept nogil:
    cdef const Clipped* c = <Clipped*> d.state
    cdef double* ratios = c.scratch
    cdef double up = 1 / c.high, down = 1 / c.low
    cdef Py_ssize_t i
    for i in range(d.n):
        ratios[i] = theta[i] * up if theta[i] * up > theta[i] * down else theta[i] * down
    return 1 / max(simd.maximum(ratios, d.n), 1)


cdef bint clipped_loosen(Response* d, const double* residual, double distance,
                         double objective) noexcept nogil:
    cdef Clipped* c = <Clipped*> d.state
    cdef double size = min(d.unit, objective * (1 / c.high - 1 / c.low)), width = c.width
    c.width = max(width_of(c, max(distance, LEAST_DISTANCE) * size), c.least_width)
    c.promise = c.gain = c.crawls = 0
    if c.width and not width:
        memcpy(c.multipliers, residual, d.n * sizeof(double))
    c.damping = FIRST_DAMPING if c.width or distance > NEAR_DISTANCE else LEAST_DAMPING
    return c.width > 0 or width > 0


cdef bint clipped_learn(Response* d, const Step* step) noexcept nogil:
    """Damp as Levenberg and Marquardt do: more after a step that was too long."""
    cdef Clipped* c = <Clipped*> d.state
    cdef const double* theta = step.theta
    cdef double* dual = c.dual
    cdef double low = c.low, high = c.high, width = c.width
    cdef Py_ssize_t i
    for i in range(d.n):
        dual[i] = clip(theta[i], low, high)
    # Steps crawl where the model is solved only roughly, or is poor at any damping.
    cdef bint crawls = step.gain > CRAWL * c.gain > 0 and (step.length >= 1 or c.damping == 1)
    c.crawls, c.gain = c.crawls + 1 if crawls else 0, step.gain
    if step.length >= 1:
        c.damping *= DAMPING_FALL
    else:
        c.damping = max(c.damping, FELT_DAMPING) * DAMPING_RISE / max(step.length, DBL_EPSILON)
    c.damping = clip(c.damping, LEAST_DAMPING, 1)
    if c.crawls >= MOST_CRAWLS:
        widen(d, step)
    elif width:
        update_multipliers(d, step)
    return c.width != width


cdef void widen(Response* d, const Step* step) noexcept nogil:
    cdef Clipped* c = <Clipped*> d.state
    cdef double band = WIDENING * (c.width + c.softness) * (c.high - c.low)
    memcpy(c.multipliers, step.residual, d.n * sizeof(double))
    c.width = max(width_of(c, min(band, d.unit / (1 - d.far_share))), c.width)
    c.crawls = 0


cdef void update_multipliers(Response* d, const Step* step) noexcept nogil:
    """Once a step gains less than the dual would by that."""
    cdef Clipped* c = <Clipped*> d.state
    cdef double promise = dual_gain(d, step.residual)
    cdef double noise = c.width * (MULTIPLIER_NOISE * (c.high - c.low)) ** 2
    if step.gain > (promise if step.length >= 1 else 0):
        return
    memcpy(c.multipliers, step.residual, d.n * sizeof(double))
    if promise > max(QUICK_FALL * c.promise, noise):
        c.width = max(NARROWING * (c.width + c.softness) - c.softness, c.least_width)
    c.promise, c.gain = promise, 0


cdef double dual_gain(const Response* d, const double* residual) noexcept nogil:
    """What the dual gains if the multipliers move to this residual."""
    cdef const Clipped* c = <Clipped*> d.state
    memcpy(c.scratch, residual, d.n * sizeof(double))
    add_multiple(c.multipliers, -1, d.n, c.scratch)
    return c.width / 2 * simd.scaled_dot(c.scratch, d.weights, c.scratch, d.n)


cdef Loss clipped_loss(Pieces* pieces) noexcept:
    """What remains to fill is `open`, and the pieces' `centre`."""
    cdef Loss loss
    memset(&loss, 0, sizeof(Loss))
    pieces.largest_scale, pieces.loosen, pieces.learn = clipped_scale, clipped_loosen, clipped_learn
    loss.evaluate, loss.curvature = clipped_evaluate, clipped_curvature
    loss.fenchel_gap, loss.pieces, loss.link = clipped_gap, pieces, IDENTITY
    return loss

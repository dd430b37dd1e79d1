"""Proximal Newton steps (Lee, Sun and Saunders 2014), for every loss but squared error.

Each round minimises the loss's quadratic model, and searches along the step. The gradient is exact,
so a stale Hessian costs rounds but not accuracy; it is kept until those rounds have cost as much as
a new one. The model's residual θ meets the support's optimality conditions whatever the Hessian,
so it is a dual point whose gap is of second order.
"""

# Steps towards no optimum have gained all that matters once one gains this share of the null loss.
cdef double SEPARATED_GAIN = 1e-11
# After a Newton step this short, the error is rounding.
cdef double FINAL_MOVE = 1e-8

cdef enum:
    SEPARATION_STEPS = 100  # Newton steps, each of which cuts a separated loss by about e
    LEAST_NULL_STEPS = 100
    MOST_INTERCEPT_STEPS = 200


cdef int open_model(Solver* s) except -1 nogil:
    cdef Model* m = <Model*> allocate_zeros(s.pool, sizeof(Model))
    cdef const Weighting* rows = &s.design.weighting
    cdef Py_ssize_t i, n = rows.count, K = s.design.n_vectors, N = n * K
    cdef double* weights = doubles(s.pool, n)
    for i in range(n):
        weights[i] = rows.roots[i] ** 2 if rows.roots else 1.0 / n
    s.datafit, s.model, m.loss, m.N = &by_model, m, s.options.loss, N
    m.response.n, m.response.K, m.response.weights, m.response.pool = n, K, weights, s.pool
    m.response.parameter, m.response.unit = s.options.loss_parameter, 1
    s.has_intercept = s.design.has_intercept and not m.loss.ignores_constant
    m.response.lacks_intercept = not s.has_intercept
    m.eta, m.trial, m.residual = doubles(s.pool, N), doubles(s.pool, N), doubles(s.pool, N)
    m.earlier_eta = doubles(s.pool, N)
    m.diagonal, m.u, m.v = doubles(s.pool, N), doubles(s.pool, N), doubles(s.pool, N)
    m.intercepts = zeros(s.pool, 4 * K)
    m.earlier_intercepts, m.shifts, m.totals = (m.intercepts + K, m.intercepts + 2 * K,
                                                m.intercepts + 3 * K)
    open_residual(&s.by_rows, s.design, s.design.by_rows, s.pool, s.host)
    m.rows = &s.by_rows
    m.quadratic = s.by_rows
    cdef Residual* r = &m.quadratic
    r.ops, r.state, r.outer_cost, r.size = &model_operations, s, INFINITY, 2 * N + K
    r.values, r.blank = doubles(s.pool, r.size), zeros(s.pool, r.size)
    r.cross_cost *= K
    m.majoriser = m.quadratic
    m.majoriser.ops, m.stored = &majoriser_operations, zeros(s.pool, m.rows.size)
    m.scales = <const double**> allocate(s.pool, K * sizeof(double*))
    m.means = doubles(s.pool, s.design.p)
    s.hessian.scale, s.hessian.copies, s.hessian.majoriser = 1, 1, &m.majoriser
    s.hessian.diagonal, s.hessian.is_loose = m.diagonal, m.loss.hessian_times != NULL
    s.hessian.usual_scale, s.hessian.has_pieces = 1, m.loss.pieces != NULL
    s.support.factor.keeps_gram |= s.hessian.has_pieces
    s.hessian.column_cost = N * (HESSIAN_PASSES if s.hessian.is_loose else 2)
    make_room(&m.intercept_factor, r, K)
    return 0


cdef int start_response(Solver* s) except -1 nogil:
    """Read the target, and put η at a first guess of the null fit."""
    cdef Model* m = s.model
    cdef const Target* target = s.target
    cdef Response* d = &m.response
    cdef Py_ssize_t k, n = d.n, offsets = d.K if target.offset.data else 0
    reserve(s.pool, &m.targets, (target.y.p + offsets) * n * sizeof(double))
    for k in range(target.y.p):
        read_column(&target.y, &s.design.weighting, k, m.targets + k * n)
    for k in range(offsets):
        read_column(&target.offset, &s.design.weighting, k, m.targets + (target.y.p + k) * n)
    d.y, d.offset = m.targets, m.targets + target.y.p * n if offsets else NULL
    s.offset, s.screening = d.offset, &s.by_rows
    s.residual = s.products = &m.quadratic
    d.constant = d.magnitude = 0
    m.is_degenerate = m.loss.open(d, m.intercepts) and s.has_intercept
    if not s.has_intercept:
        memset(m.intercepts, 0, d.K * sizeof(double))
    s.hessian.is_stale, m.is_open, m.move, m.residual_norm = True, False, 0, 0
    memset(m.rows.anchor, 0, m.rows.size * sizeof(double))
    s.null.y_norm, s.null.resolution = d.unit, 16 * DBL_EPSILON * d.magnitude
    s.null.far_share, s.hessian.usual_scale = d.far_share, d.usual_curvature or 1
    return place_eta(s)


cdef int fit_intercepts(Solver* s) except -1 nogil:
    """Minimise over the intercepts alone."""
    cdef Model* m = s.model
    if m.loss.pieces:
        m.intercepts[0] += m.loss.pieces.centre(&m.response, m.eta)
        place_eta(s)
    for _ in range(MOST_INTERCEPT_STEPS if s.has_intercept and not m.loss.pieces else 0):
        take_hessian(s)
        start_step(s)
        if not finish_step(s) or m.move <= FINAL_MOVE:
            break
    s.hessian.is_stale = True
    return 0


cdef int place_solution(Solver* s, Entries moves, const Solution* solution) except -1 nogil:
    """Without intercepts of its own, a solution gets its best ones."""
    cdef Model* m = s.model
    cdef Py_ssize_t k
    if solution.intercepts and s.has_intercept:
        centred_intercepts(s, solution, m.shifts)
        for k in range(m.response.K):
            m.intercepts[k] = m.shifts[k] if m.shifts[k] > -INFINITY else ABSENT_INTERCEPT
    place_eta(s)
    if not solution.intercepts:
        fit_intercepts(s)
    return restart_model(s)


cdef int start_step(Solver* s) except -1 nogil:
    """Build the model at the present η. No column may be admitted until `finish_step`."""
    cdef Model* m = s.model
    m.is_fresh = s.hessian.is_stale or not m.wasted
    if s.hessian.is_stale and not amend_hessian(s):
        take_hessian(s)
        tally(s.host, HESSIANS, 1)
    s.residual.ops.reset(s.residual, s.target)
    m.is_open, m.gap_t, m.start_iter = True, -1, s.n_iter
    return note_start(s)


cdef int restart_model(Solver* s) except -1 nogil:
    """After the coefficients were set, make θ a dual point for them."""
    start_step(s)
    s.model.is_open = False
    return refresh_correlation(s)


cdef int finish_open_step(Solver* s) except -1 nogil:
    return finish_step(s) if s.model.is_open else 0


cdef double loss_gap(Solver* s, double t) noexcept nogil:
    cdef Model* m = s.model
    cdef const double* theta = m.quadratic.values
    cdef Py_ssize_t k, n = m.response.n
    cdef double most = (NOISE_MARGIN * s.certificate.noise
                        + DBL_EPSILON * m.response.magnitude / m.response.unit)
    cdef DualPoint at = DualPoint(theta=theta, change=theta + m.N, t=t, eta=m.eta,
                                  residual=m.residual)
    if t == m.gap_t:
        return m.gap
    m.gap_t, m.gap = t, m.loss.fenchel_gap(&m.response, &at)
    if m.loss.pieces and m.value <= s.null.resolution:  # θ is only the step's rounding
        m.gap = max(m.gap, m.value)
    for k in range(m.response.K if s.has_intercept else 0):
        if not fabs(simd.dot(m.response.weights, theta + k * n, n)) <= most:
            m.gap = INFINITY
    return m.gap


cdef double largest_model_scale(const Solver* s) noexcept nogil:
    cdef const Model* m = s.model
    return m.loss.pieces.largest_scale(&m.response, m.quadratic.values) if m.loss.pieces else 1


cdef double objective_as_gap(const Solver* s) noexcept nogil:
    """Outside the loss's dual domain there is nothing better. η's rounding counts."""
    return s.certificate.objective + (
        s.null.resolution + DBL_EPSILON * s.certificate.rounding_scale * s.model.residual_norm)


cdef double model_size(const Solver* s, double loss) noexcept nogil:
    return max(s.model.residual_norm, s.model.response.residual_magnitude)


cdef double model_error(const Solver* s, double decrease) noexcept nogil:
    """A model is no better than its step is short, so it need not be solved any further."""
    # A lasso's gap feels the model's residual at first order, and its error only at second.
    if s.model.value <= 0 or s.l1_level and decrease < TRUSTED_STEP * allowed_gap(s):
        return 0
    return decrease * min(MOST_FORCING, sqrt(decrease / s.model.value) / 10)


cdef void review_hessian(Solver* s, bint is_extra) noexcept nogil:
    """After a round, decide whether the next one takes a new Hessian."""
    cdef Model* m = s.model
    cdef bint swept = not s.effort.newton_took_over
    cdef double k = s.certificate.support, column = s.residual.column_cost
    cdef double passes = 2 * s.size + k * (1 + (2 * (s.n_iter - m.start_iter) if swept else 0))
    cdef double cost = passes * column + ROW_COST * m.N + (0 if swept else k * k)
    m.wasted += cost * (1 if is_extra else FIRST_ROUND_WASTE)
    k = 0 if swept else s.support.factor.size
    cost = s.hessian.upkeep + factoring_cost(s, k, 0)
    cost += factoring_cost(s, s.unpenalised.factor.size, 0)
    s.hessian.is_stale |= m.wasted >= cost or is_exact(s) or not is_on(STALE_HESSIAN)
    if may_run_off(s) or s.is_separated:  # only Newton's own steps show whether there is an optimum
        s.hessian.is_stale |= m.move >= RESTLESS_MOVE or not s.certificate.is_dual


cdef inline bint may_run_off(const Solver* s) noexcept nogil:
    """Whether columns are unpenalised that were not in the null fit."""
    return not s.alpha or s.n_flat


cdef inline bint is_exact(const Solver* s) noexcept nogil:
    """Whether to solve to rounding: the null fit, which sets alpha_max, or a tiny single fit."""
    return s.null.objective < 0 or s.effort.is_lone and s.design.p * s.model.N <= TINY_MODEL


cdef bint is_restless(const Solver* s) noexcept nogil:
    """Whether a fit must go on whatever its gap: to be exact, or to show that it has an optimum."""
    if s.hessian.has_pieces:
        return is_exact(s) and (s.certificate.gap > s.null.resolution + 16 * s.certificate.rounding
                                or s.model.move >= FINAL_MOVE and has_advanced(s))
    if not (may_run_off(s) or is_exact(s)):
        return False
    return (s.model.move >= (FINAL_MOVE if is_exact(s) else RESTLESS_MOVE)
            or not s.certificate.is_dual)


cdef bint is_running_off(const Solver* s) noexcept nogil:
    """Whether coefficients head for infinity, with nothing left to gain on the way."""
    cdef const Model* m = s.model
    if not m.is_fresh or m.loss.pieces:
        return False
    if s.alpha and s.is_separated and not s.certificate.is_dual and m.gain <= allowed_gap(s) / 100:
        return True  # the dual's domain has no inside, so the gap may never close
    return may_run_off(s) and m.move >= RESTLESS_MOVE and (
        m.gain <= SEPARATED_GAIN * s.null.loss or m.value <= s.options.tol * s.null.loss)


cdef double least_model_gain(const Solver* s, double drift) noexcept nogil:
    if s.hessian.has_pieces:
        return CREEP * s.certificate.gap
    if s.n_iter < SEPARATION_STEPS:  # whatever tol is, until a separation would show
        drift = min(drift, SEPARATED_GAIN * s.null.loss)
    elif not s.alpha:
        drift = max(drift, CREEP * s.certificate.gap)
    return max(drift, s.null.resolution) if has_terms(s) else drift


cdef void model_intercepts(const Solver* s, double* out) noexcept nogil:
    memcpy(out, s.model.intercepts, s.design.n_vectors * sizeof(double))


cdef double model_residual_square(const Solver* s) noexcept nogil:
    return weighted_dot(s.model, s.model.residual, s.model.residual)


cdef const double* model_curvatures(const Solver* s) noexcept nogil:
    """A row that is far on the wrong side has little curvature, and would cause a wild step."""
    cdef const Model* m = s.model
    cdef Py_ssize_t i
    cdef double share = 2 / (LONGEST_MOVE * m.response.unit)
    if m.move < 1:
        return m.diagonal
    for i in range(m.N):
        m.v[i] = max(m.diagonal[i], share * fabs(m.residual[i]))
    return m.v


cdef int linearise(Solver* s, double* change, double* curvatures) except -1 nogil:
    cdef Model* m = s.model
    add_multiple(m.eta, 1, m.N, change)
    m.loss.evaluate(&m.response, change, m.u)
    m.loss.curvature(&m.response, curvatures)
    add_multiple(m.quadratic.values, -1, m.N, <double*> memcpy(change, m.u, m.N * sizeof(double)))
    tally(s.host, GRADIENTS, 1)
    return spend(s.host, ROW_COST * m.N)


cdef int read_model(Solver* s, Residual* scratch, double* residual,
                    double* variance) except -1 nogil:
    memcpy(residual, s.model.residual, s.model.N * sizeof(double))
    if variance:
        s.model.loss.curvature(&s.model.response, variance)
    return 0


cdef double deviance_at(Solver* s, const double* eta) except? -1 nogil:
    """The mean deviance, for a loss other than squared error."""
    evaluate(s, eta)
    return 2 * s.model.value


cdef Datafit by_model = Datafit(
    start=start_response, follow=place_solution, extrapolate=extrapolate_eta,
    finish_step=finish_open_step, residual_size=model_size, gap=loss_gap, bare_gap=objective_as_gap,
    begin_sweeps=begin_sweeps, end_sweeps=end_sweeps, estimate_curvatures=estimate_curvatures,
    forcing=model_error, weigh_image=weigh_by_hessian, is_restless=is_restless,
    is_running_off=is_running_off, least_gain=least_model_gain, least_null_steps=LEAST_NULL_STEPS,
    intercepts=model_intercepts, list_solution=list_untied, residual_square=model_residual_square,
    read_rows=read_model, curvatures=model_curvatures, linearise=linearise,
    largest_scale=largest_model_scale)

"""A path on tall dense X under a smooth loss, several alphas to a pass over X.

The model in Gram form predicts each alpha from the probes around it. A pass evaluates the next few,
those that have failed, and a scout further on, so that the next predictions are interpolations.
"""

cdef enum:
    PROBES = 8 * MOST_POINTS  # kept, by their index on the grid
    MOST_TRIES = 8  # of one alpha, after which it is left to the line search
    MOST_SETBACKS = 3  # of that kind


cdef struct Fused:
    Surrogate surrogate
    Probe probes[PROBES]
    Py_ssize_t expected, stop  # the index that comes next if nothing intervenes, and where to end
    Py_ssize_t width, widest  # in points, of the next pass and of any
    Py_ssize_t setbacks
    double wasted  # evaluations, since the Hessian was taken


cdef bint suits_fused(const Solver* s) noexcept nogil:
    """A pass reads every column, so the screen is quicker while few are in the support."""
    cdef Py_ssize_t n = s.design.weighting.count, p = s.design.p
    cdef Py_ssize_t each = FUSED_COLUMNS_EACH * (UNCACHED_ROUNDS if n > CACHED_ROWS else 1)
    return (s.options.loss != NULL and s.options.loss.is_self_concordant and has_panels(s.design)
            and s.penalty == &elastic_net and is_on(FUSED) and is_on(WARM_START)
            and n >= max(LEAST_FUSED_ROWS, FUSED_ROWS_EACH * p)
            and p <= min(each * (s.certificate.support + FREE_COLUMNS), MOST_FUSED_COLUMNS)
            and not s.is_separated and s.design.weighting.least_root > LEAST_FUSED_ROOT
            and s.options.max_iter >= 2 * MOST_TRIES and s.options.tol >= LEAST_FUSED_TOL
            and s.null.objective * s.options.tol > NOISE_MARGIN * s.null.resolution)


cdef inline Probe* probe_at(Fused* f, Py_ssize_t index) noexcept nogil:
    return f.probes + (index + 1) % PROBES


cdef inline bint has_probe(Fused* f, Py_ssize_t index) noexcept nogil:
    return index >= -1 and probe_at(f, index).index == index and probe_at(f, index).tries > 0


cdef inline bint is_certified(Fused* f, Py_ssize_t index) noexcept nogil:
    return has_probe(f, index) and probe_at(f, index).is_certified


cdef void forget_fused(Solver* s) noexcept nogil:
    if s.fused:
        s.fused.expected, s.fused.setbacks = -1, 0


cdef int take_fused(Solver* s, const Grid* grid, Py_ssize_t index) except -1 nogil:
    """Move to this alpha of the grid with a certificate, or else return False."""
    if not (s.fused and s.fused.expected == index < s.fused.stop or begin_fused(s, grid, index)):
        return False
    cdef Fused* f = s.fused
    cdef Probe* probe = probe_at(f, index)
    while not is_certified(f, index):
        if not take_pass(s, grid, index):
            f.expected, f.setbacks = -1, f.setbacks + 1
            return False
    set_alpha(s, probe.alpha)
    adopt_point(&f.surrogate.panels, s, probe.w, probe.found.loss)
    s.certificate.gap, s.n_iter, f.expected = probe.gap, probe.tries, index + 1
    return True


cdef int begin_fused(Solver* s, const Grid* grid, Py_ssize_t index) except -1 nogil:
    """From the solver's present solution, if enough close alphas follow it."""
    if not suits_fused(s) or s.fused and s.fused.setbacks >= MOST_SETBACKS:
        return False
    cdef Py_ssize_t i, stop = index
    cdef double above = s.alpha
    while stop < grid.length and FUSED_STEP * above < alpha_at(grid, stop) < above * (1 - 1e-6):
        above, stop = alpha_at(grid, stop), stop + 1
    if stop - index < LEAST_FUSED_ALPHAS:
        return False
    if not s.fused:
        open_fused(s)
    cdef Fused* f = s.fused
    cdef Surrogate* u = &f.surrogate
    start_surrogate(u, s)
    f.stop, f.width, f.wasted = stop, min(f.widest, POINTS_STEP), 0
    for i in range(PROBES):
        f.probes[i].tries = 0
    cdef Probe* probe = probe_at(f, index - 1)
    probe.index, probe.alpha = index - 1, s.alpha
    read_point(&u.panels, s, probe.next)
    evaluate_probes(f, &probe, 1)
    probe.is_certified = True
    choose_members(u, probe, allowed_gap(s))
    renew_surrogate(u, s, probe.w, False)
    return True


cdef int open_fused(Solver* s) except -1 nogil:
    cdef Fused* f = <Fused*> allocate_zeros(s.pool, sizeof(Fused))
    open_surrogate(&f.surrogate, s)
    cdef Py_ssize_t i, size = f.surrogate.panels.size
    cdef double* values = doubles(s.pool, 4 * PROBES * size)
    for i in range(PROBES):
        f.probes[i].w, f.probes[i].correlation = values, values + size
        f.probes[i].linear, f.probes[i].next = values + 2 * size, values + 3 * size
        values += 4 * size
    cdef double entries = <double> size * s.design.weighting.count
    f.widest = 1 if entries < CACHED_X else POINTS_STEP if entries < LARGE_X else MOST_POINTS
    s.fused = f
    return 0


cdef int evaluate_probes(Fused* f, Probe** probes, Py_ssize_t count) except -1 nogil:
    """Move each to its `next`."""
    cdef const double* points[MOST_POINTS]
    cdef double* correlations[MOST_POINTS]
    cdef Findings findings[MOST_POINTS]
    cdef Py_ssize_t a
    for a in range(count):
        probes[a].w, probes[a].next = probes[a].next, probes[a].w
        points[a], correlations[a] = probes[a].w, probes[a].correlation
    evaluate_points(&f.surrogate.panels, points, count, correlations, findings)
    for a in range(count):
        probes[a].found, probes[a].epoch, probes[a].is_certified = findings[a], -1, False
        probes[a].tries += 1
    return 0


cdef Probe* propose(Fused* f, const Grid* grid, Py_ssize_t index) except NULL nogil:
    """Predict by a parabola in log alpha, through the probe above and spaced ones below."""
    cdef Probe* near[3]
    cdef Probe* probe = probe_at(f, index)
    cdef Surrogate* u = &f.surrogate
    cdef Py_ssize_t a, b, count = 0, at, spacing = f.width // 2 + 1
    cdef double share, alpha = alpha_at(grid, index)
    if has_probe(f, index):
        return probe
    for at in range(index + 1, index + 2 * MOST_POINTS):
        if has_probe(f, at):
            near[0], count = probe_at(f, at), 1
            break
    at = index - 1
    while count < 3 and at > index - PROBES // 2:
        if has_probe(f, at):
            near[count], count, at = probe_at(f, at), count + 1, at - spacing + 1
        at -= 1
    memset(u.scratch, 0, u.panels.size * sizeof(double))
    for a in range(count):
        share = 1
        for b in range(count):
            if b != a:
                share *= log(alpha / near[b].alpha) / log(near[a].alpha / near[b].alpha)
        add_multiple(linear_term(u, near[a]), share, u.panels.size, u.scratch)
    probe.index, probe.alpha, probe.tries, probe.step = index, alpha, 0, INFINITY
    minimise_surrogate(u, u.scratch, alpha, probe.next)
    return probe


cdef int take_pass(Solver* s, const Grid* grid, Py_ssize_t first) except -1 nogil:
    """Evaluate some alphas from the first that lacks a certificate. Return whether to go on."""
    cdef Fused* f = s.fused
    cdef Probe* probes[MOST_POINTS]
    cdef Py_ssize_t count = 0, index = first, stop = min(f.stop, first + 2 * MOST_POINTS)
    cdef Py_ssize_t scout, close = max(f.width - 1, 1)
    if has_probe(f, first) and probe_at(f, first).tries >= MOST_TRIES:
        return False
    while count < close and index < stop:
        if not is_certified(f, index):
            probes[count], count = propose(f, grid, index), count + 1
        index += 1
    close, scout = count, min(index + f.width - 2, f.stop - 1)
    if scout >= index and not is_certified(f, scout):
        probes[count], count = propose(f, grid, scout), count + 1
    evaluate_probes(f, probes, count)
    cdef const Probe* last = probe_at(f, first - 1)
    for index in range(close):
        if is_astray(s, probes[index], last):
            return f.width > 1 and fall_back(s, last)
    if count > close and is_astray(s, probes[close], last):
        probes[close].tries, count = 0, close
    review_pass(s, probes, count, close)
    return True


cdef bint is_astray(const Solver* s, const Probe* probe, const Probe* last) noexcept nogil:
    """Whether its prediction was worse than standing still."""
    cdef const Surrogate* u = &s.fused.surrogate
    cdef double still = last.found.loss + surrogate_penalty(u, last.w, probe.alpha)
    cdef double moved = probe.found.loss + surrogate_penalty(u, probe.w, probe.alpha)
    return not moved <= still + ASTRAY * allowed_gap(s)


cdef int review_pass(Solver* s, Probe** probes, Py_ssize_t count, Py_ssize_t close) except -1 nogil:
    """Certify what can be, and choose the next pass's width and Hessian."""
    cdef Fused* f = s.fused
    cdef Surrogate* u = &f.surrogate
    cdef Probe* probe
    cdef Probe* failed = NULL
    cdef Py_ssize_t a, failures = 0
    cdef double allowed = allowed_gap(s), ratio = 0, worst = 0
    cdef bint is_outgrown = False
    for a in range(count):
        probe = probes[a]
        if bound_gap(u, probe, allowed):
            choose_members(u, probe, allowed)
            is_outgrown = True
        probe.is_certified = probe.gap <= allowed
        if a < close:
            worst = max(worst, probe.gap)
            if not probe.is_certified:
                failed, failures = failed if failed else probe, failures + 1
                ratio = max(ratio, probe.found.ratio)
    if not failures and (f.width == 1 or worst < EASY_GAP * allowed):
        f.width = min(round_up(f.width + 1, POINTS_STEP), f.widest)
    elif failures > MOST_FAILED * close and f.width > POINTS_STEP:
        f.width -= POINTS_STEP
    f.wasted += failures + PASS_COST if failures else 0
    cdef bint is_stuck = failed != NULL and (failed.step > SLOW_STEPS * failed.earlier_step
                                             or failed.tries == MOST_TRIES - 2)
    if is_stuck or is_outgrown or ratio > STALE_RATIO and (
            f.wasted * u.panels.size >= HESSIAN_COST * u.n_members * u.n_members):
        choose_members(u, probes[count - 1], allowed)
        renew_probes(s, failed if is_stuck else probes[count - 1], probes[0].index,
                    not is_stuck or failed.tries < MOST_TRIES // 2)
    return 0


cdef int renew_probes(Solver* s, const Probe* at, Py_ssize_t first,
                      bint drops_rows) except -1 nogil:
    """Take a new Hessian, and by it the next step of each probe that lacks a certificate."""
    cdef Fused* f = s.fused
    cdef Surrogate* u = &f.surrogate
    cdef Probe* probe
    cdef Py_ssize_t index
    renew_surrogate(u, s, at.w, drops_rows)
    f.wasted = 0
    for index in range(first, first + PROBES // 2):
        probe = probe_at(f, index)
        if has_probe(f, index) and not probe.is_certified:
            minimise_surrogate(u, linear_term(u, probe), probe.alpha, probe.next)
            probe.step = INFINITY
    return 0


cdef int fall_back(Solver* s, const Probe* last) except -1 nogil:
    """Forget all that lacks a certificate, and go on one alpha at a time."""
    cdef Fused* f = s.fused
    cdef Py_ssize_t i
    for i in range(PROBES):
        if not f.probes[i].is_certified:
            f.probes[i].tries = 0
    f.width, f.wasted = 1, 0
    renew_surrogate(&f.surrogate, s, last.w, False)
    return True

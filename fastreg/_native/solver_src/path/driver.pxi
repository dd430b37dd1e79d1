"""Pathwise optimisation with warm starts (Friedman, Hastie, Höfling and Tibshirani 2007).

This is the one loop along the grid of alphas, for every storage and every option.
"""

# Ridge has no alpha_max, so its grid starts where that of this l1_ratio would.
cdef double RIDGE_GRID_RATIO = 1e-3
# tol is relative to the null loss. Beyond this, the squares of the residuals overflow.
cdef double LARGEST_NULL_LOSS = 1e154
# Among tied rows: the tol of the fits that find alpha_max, and the first and longest steps down.
cdef double TIES_TOL = 1e-12, FIRST_PROBE = 0.8, LEAST_PROBE = 0.1
# No local optimum's loss is above the null fit's, so a start with so many times that is near none.
cdef double WORST_START = 10
cdef double MOST_DECADES = 30  # a longer default grid would be too coarse


cdef double fit_null(Solver* s, Target* target) except -1 nogil:
    """Fit the intercept and the unpenalised columns alone. Return alpha_max * l1_ratio."""
    cdef double pull
    start_target(s, target)
    set_alpha(s, 0)
    if s.model:
        if s.model.is_degenerate:
            s.null.loss = s.null.objective = s.n_iter = 0
            return 0
        if not s.hessian.has_pieces:  # whose guess is exact
            fit_intercepts(s)
        if not s.model.value < LARGEST_NULL_LOSS:
            with gil:
                raise ValueError("offset or sample_weight spans too wide a range for the loss to "
                                 "be computed; an offset is on the scale of the link, such as the "
                                 "logarithm of an exposure")
        restart_model(s)
        s.null.loss = s.model.value if s.model.value > s.null.resolution else 0
    admit_all(s, False)
    if s.size:
        pull = s.model.residual_norm if s.model else 0
        solve_point(s, 0, 0, 0)
        refine_resolution(s, pull)
    else:
        measure(s)
    if s.model and not s.certificate.is_dual:
        restart_model(s)  # θ is that of a wild step, so alpha_max comes from the gradient
    s.null.objective, s.null.is_separated, s.n_iter = s.certificate.objective, s.is_separated, 0
    s.screen.is_on = s.design.p > SCREENED_COLUMNS and s.options.l1_ratio > 0 and is_on(WORKING_SET)
    s.screen.is_on &= s.schur == NULL  # whose passes give every correlation
    if not s.screen.is_on:
        admit_all(s, True)
    if s.null.objective <= s.null.resolution:
        return 0  # what is left of y is rounding
    cdef double l1_top = l1_max(s)
    if s.options.reach:
        note_least_scale(s)
    return least_l1_max(s, l1_top) if l1_top and s != s.prober and has_free_ties(s) else l1_top


cdef double least_l1_max(Solver* s, double highest) except -1 nogil:
    """Over the subgradients of tied rows, of which one gave `highest`.

    That is the most loss that any w saves for each unit of its norm. A second solver, with no other
    penalty than the norm, rises to it by Dinkelbach's (1967) method.
    """
    cdef PathOptions* options
    if not s.prober:
        options = <PathOptions*> allocate(s.pool, sizeof(PathOptions))
        options[0] = s.options[0]
        options.l1_ratio, options.tol, options.max_iter = 1, TIES_TOL, MOST_MODEL_STEPS
        options.penalty = LASSO if options.penalty in (MCP, SCAD) else options.penalty
        s.prober = open_solver(s.design, options, s.pool, s.host)
        s.prober.prober = s.prober
    cdef Solver* prober = s.prober
    cdef double saved, level = highest, found = 0, fall = FIRST_PROBE
    fit_null(prober, s.target)
    cdef double null = prober.null.objective
    set_alpha(prober, highest)
    while found or level > TIES_TOL * highest:
        level, fall = found or fall * level, fall * fall if fall > LEAST_PROBE else fall
        solve_point(prober, level, level, 0)
        saved = null - prober.certificate.loss
        if not null - prober.certificate.objective > TIES_TOL * null + prober.null.resolution:
            if found:
                break
        else:
            found = min(level * saved / penalty_value(prober), highest)
            if found <= level:
                break
    s.certificate.gap = max(s.certificate.gap, prober.certificate.gap
                            + s.null.objective - prober.certificate.objective)
    return found


cdef Grid default_grid(const Solver* s, double l1_top) noexcept nogil:
    cdef Py_ssize_t j, p = 0
    for j in range(s.design.p):
        p += s.l1[j] < INFINITY
    return log_grid(s.options, l1_top, s.design.weighting.count * s.design.n_vectors >= p)


cdef Grid log_grid(const PathOptions* options, double l1_top, bint is_tall) noexcept nogil:
    cdef double eps = options.eps or (1e-3 if is_tall else 1e-2), ratio = options.l1_ratio
    cdef Py_ssize_t length = options.n_alphas
    return Grid(alphas=NULL, length=length, log_step=log(eps) / max(length - 1, 1),
                top=min(l1_top / (ratio or RIDGE_GRID_RATIO), 1e300) if l1_top else 1)


cdef Py_ssize_t solve_path(Solver* s, Target* target, const double* alphas, Py_ssize_t n_alphas,
                           const Solution* start, bint counts_points, Output* out) except -1 nogil:
    """Append the path on falling `alphas`, or on its own grid if NULL. Return its length."""
    cdef Py_ssize_t first_point = out.n_points, first_value = out.n_values, counted = 0
    cdef bint may_lengthen = not alphas and s.options.reach != FIXED and n_alphas > 1
    cdef Grid grid
    begin_path(s, target, alphas, n_alphas, start)
    while advance_path(s, out):
        if may_lengthen and ends_too_soon(s):
            grid, may_lengthen = s.walk.grid, False
            grid.log_step -= further_decades(s, out) * log(10) / (grid.length - 1)
            out.n_points, out.n_values = first_point, first_value
            begin_path(s, target, NULL, n_alphas, start)
            s.walk.grid = grid
            continue
        if s.options.relax:
            relax_point(s, out, s.options.relax, out)
        s.host.finished += counts_points and s.walk.next > counted
        counted = max(counted, s.walk.next)
    return out.n_points - first_point


cdef int ends_too_soon(Solver* s) except -1 nogil:
    """Two early looks spare most of a path that would have to be solved again."""
    cdef const Grid* grid = &s.walk.grid
    if s.walk.next not in (grid.length // 16, grid.length // 4, grid.length):
        return False
    return release_alpha(s, alpha_at(grid, grid.length), s.options.reach == ALL_SCALES) < INFINITY


cdef double further_decades(Solver* s, Output* scratch) except -1 nogil:
    """Go to the default grid's end, and on by whole decades until no column is held back."""
    cdef Grid grid = s.walk.grid
    cdef double end = alpha_at(&grid, grid.length), decades = 0, alpha = end, released
    cdef double most = min(MOST_DECADES + log10(end / grid.top), log10(end) + 290)
    while decades < most:
        go_down_to(s, alpha, scratch)
        released = release_alpha(s, alpha, s.options.reach == ALL_SCALES)
        if released == INFINITY:
            break
        if s.options.reach == ALL_SCALES and not is_wide(s):  # the folds would ask for it
            released = min(released, last_chance(s))
        decades = min(ceil(log10(end / released)), most)
        alpha = end * 10 ** -decades
    return decades


cdef inline bint is_wide(const Solver* s) noexcept nogil:
    return 2 * s.design.p > s.design.weighting.count * s.design.n_vectors


cdef int go_down_to(Solver* s, double alpha, Output* scratch) except -1 nogil:
    if alpha < s.alpha:
        forget_fused(s)
        s.walk.grid, s.walk.next = Grid(alphas=NULL, length=2, top=alpha, log_step=0), 1
        advance_path(s, scratch)
    return 0


cdef int begin_path(Solver* s, Target* target, const double* alphas, Py_ssize_t n_alphas,
                    const Solution* start) except -1 nogil:
    cdef double l1_top = fit_null(s, target)
    cdef Grid grid = (Grid(alphas=alphas, length=n_alphas, top=0, log_step=0) if alphas
                      else default_grid(s, l1_top))
    s.effort.is_lone = grid.length == 1
    forget_fused(s)
    s.walk[0] = Walk(grid=grid, start=start, next=0, solved=0, l1_top=l1_top, step=0,
                     by_tableau=False)
    return 0


cdef int describe_path(Solver* s, double* alphas, double* null) except -1 nogil:
    """After `begin_path`: the grid, then the intercept's deviance, the loss's curvature, and
    whether a column on a small scale is held back already.
    """
    cdef Py_ssize_t i
    for i in range(s.walk.grid.length):
        alphas[i] = alpha_at(&s.walk.grid, i)
    if s.model:
        take_hessian(s)
    null[0], null[1] = 2 * s.null.loss, s.hessian.usual_scale
    set_alpha(s, s.walk.grid.top)
    null[2] = release_alpha(s, alphas[s.walk.grid.length - 1], False) < INFINITY
    return 0


cdef int advance_path(Solver* s, Output* out) except -1 nogil:
    """Append the next point, unless the path has ended. An infinite alpha gives the null fit."""
    cdef Walk* walk = s.walk
    if walk.next == walk.grid.length:
        return False
    cdef double alpha = alpha_at(&walk.grid, walk.next)
    # A concave penalty may have other optima than the null fit, to which a start can lead.
    cdef bint keeps_start = (is_concave(s) and walk.start != NULL and walk.l1_top > 0
                             and alpha < INFINITY)
    if not (alpha * s.options.l1_ratio < walk.l1_top * (1 - ALPHA_MAX_ROUNDING) or keeps_start):
        s.alpha = alpha  # the null fit stands, and its certificate too
    else:
        if not is_on(WARM_START):
            fit_null(s, s.target)
            walk.solved = 0
        if not alpha:  # the Gram form cannot tell dependent columns from nearly dependent ones
            catch_up(s)
            use_rows(s)
        elif s.design.defers_gram and not s.by_gram.ops and (
                has_outgrown_rows(s, walk.grid.length - walk.next) if walk.grid.length > 1
                else count_violators(s, alpha) > MANY_VIOLATORS * s.design.p):
            use_gram(s)
        if not walk.solved:
            s.alpha = walk.l1_top / s.options.l1_ratio
            if walk.start:
                warm_start(s, walk.start, alpha)
            walk.by_tableau = (walk.grid.length >= LEAST_TABLEAU_ALPHAS and not walk.start
                               and begin_tableau(s))
        walk.by_tableau = walk.by_tableau and take_tableau(s, alpha)
        if walk.by_tableau or ((walk.solved or not walk.start)
                               and take_fused(s, &walk.grid, walk.next)):
            walk.solved, walk.step = walk.solved + 1, 0
        else:
            catch_up(s)
            (follow_optimum if is_concave(s) else approach)(s, alpha)
            look_ahead(s, alpha)
            step_to(s, alpha, alpha_at(&walk.grid, walk.next + 1))
    if has_too_many_features(s) or s.options.needs_optimum and has_run_off(s):
        walk.next = walk.grid.length
        return False
    write_point(out, s)
    walk.next += 1
    spend(s.host, 500 + 50 * s.size)
    return True


cdef int step_to(Solver* s, double alpha, double next_alpha) except -1 nogil:
    cdef Walk* walk = s.walk
    cdef double last_step = walk.step
    walk.step, walk.solved = s.alpha - alpha, walk.solved + 1
    return solve_point(s, alpha, next_alpha, walk.step / last_step
                       if walk.solved > 1 and walk.step < 2 * last_step < INFINITY else 0)


cdef int follow_optimum(Solver* s, double alpha) except -1 nogil:
    """Go down by short steps, since a leap could land in any of a concave penalty's optima."""
    cdef double top = s.walk.l1_top / s.options.l1_ratio, steps, ratio
    while 0 < alpha < CONCAVE_STEP * s.alpha and not has_run_off(s):
        if s.alpha < FOLLOWED_DEPTH * top:
            break
        steps = ceil(log(alpha / s.alpha) / log(CONCAVE_STEP))
        ratio = (alpha / s.alpha) ** (1 / steps) or CONCAVE_STEP
        step_to(s, ratio * s.alpha, ratio * ratio * s.alpha)
    return 0


cdef bint has_run_off(const Solver* s) noexcept nogil:
    """Whether coefficients that have outgrown a concave penalty separate the outcomes."""
    return is_concave(s) and s.is_separated and not s.null.is_separated


cdef int approach(Solver* s, double alpha) except -1 nogil:
    """From far above, a wide fit's first steps would take in every column. Go by rough stages.

    Dense stages are close enough to be predicted, and keep their factor. Shuffled sweeps need
    neither, so sparse ones are few, unless the rows are so few that any factor is cheap.
    """
    cdef double N = s.design.weighting.count * s.design.n_vectors
    if not (s.options.l1_ratio > LEAST_STAGED_RATIO and s.design.p > STAGED_WIDTH * N
            and is_on(STAGES)):
        return 0
    cdef bint is_rough = is_sparse(s.design) and s.hessian.copies == 1 and not s.hessian.is_loose
    is_rough &= s.penalty.is_separable and N > FACTORED_ROWS
    cdef double stage = SPARSE_STAGE if is_rough else STAGE
    cdef double next_alpha = min(stage * s.alpha, FIRST_STAGE * s.walk.l1_top / s.options.l1_ratio)
    if not 0 < alpha < (LEAP if is_rough else LEAP / STAGE) * next_alpha < INFINITY:
        return 0
    cdef double steps = ceil(log(alpha / next_alpha) / log(stage))
    stage, s.effort.is_stage = (alpha / next_alpha) ** (1 / steps), is_rough
    while steps and s.certificate.objective > s.options.tol * s.null.objective:
        s.effort.slack = STAGE_GAP * s.certificate.objective
        step_to(s, next_alpha, stage * next_alpha)
        next_alpha, steps = stage * next_alpha, steps - 1
    s.effort.slack, s.effort.is_stage = 0, False
    return 0


cdef int look_ahead(Solver* s, double alpha) except -1 nogil:
    """Solve the next alphas together, if they are close and that pays."""
    cdef const Walk* walk = s.walk
    cdef double alphas[MOST_LANES]
    cdef Py_ssize_t count = 0
    if has_start(s, alpha) or walk.solved < 2 or not (walk.step > 0 and is_sparse(s.design)):
        return 0
    while count < min(MOST_LANES, walk.grid.length - walk.next):
        alphas[count] = alpha_at(&walk.grid, walk.next + count)
        if not WIDEST_LANES * s.alpha < alphas[count] < (alphas[count - 1] if count else s.alpha):
            break
        count += 1
    return try_lanes(s, alphas, count, walk.step) if count > 2 else 0


cdef inline bint has_outgrown_rows(const Solver* s, double alphas_left) noexcept nogil:
    """Whether the passes over the support still to come should cost more than a Gram matrix."""
    cdef double k = s.certificate.support, p = s.design.p
    cdef bint is_growing = (k > p / GROWING_SUPPORT
                            and s.options.max_features > p / ROOMY_MAX_FEATURES)
    return is_growing and SUPPORT_COST * k * alphas_left > p * p


cdef Py_ssize_t count_violators(Solver* s, double alpha) noexcept nogil:
    """At most; and all of the working set counts."""
    return s.size + s.penalty.grow_bounds(s, 1, 0, alpha * s.options.l1_ratio,
                                          no_entries(s).columns)


cdef bint has_too_many_features(const Solver* s) noexcept nogil:
    """A group counts once, and so do a column's K coefficients."""
    cdef Py_ssize_t i, feature, last = -1, count = 0
    if s.certificate.support <= s.options.max_features:
        return False
    for i in range(s.size):
        if s.coordinates[i].w != 0 and s.l1[s.columns[i]] > 0:
            feature = term_of(s, s.columns[i]) // (1 if s.groups else s.design.n_vectors)
            count, last = count + (feature != last), feature
    return count > s.options.max_features


cdef int warm_start(Solver* s, const Solution* start, double alpha) except -1 nogil:
    """Move to the caller's coefficients, unless they are worse than the null fit."""
    cdef double at_null = s.alpha, first_scale = s.null.first_scale
    if not take_over(s, start, alpha):
        return 0
    measure(s)
    if is_concave(s) and s.certificate.loss < WORST_START * s.null.objective:
        return 0  # the start chooses among the optima
    if not s.certificate.objective <= s.null.objective:
        fit_null(s, s.target)
        s.alpha = at_null
    elif s.options.l1_ratio and is_wide(s):  # a start from a far larger alpha needs stages too
        s.alpha = min(l1_max_inside(s) / s.options.l1_ratio, at_null)
        s.alpha = s.alpha if alpha < LEAP * STAGE * s.alpha else alpha
        s.null.first_scale = first_scale
    return 0


cdef int take_over(Solver* s, const Solution* start, double alpha) except -1 nogil:
    """Move to the feasible part of a start, unless it is zero or far away."""
    cdef Py_ssize_t i, count = 0
    cdef double w, rounding_scale = 0
    cdef int j
    cdef double* values = s.screen.scores
    reserve(s.pool, &s.feasible_columns, s.design.p * sizeof(int))
    cdef int* columns = s.feasible_columns
    for i in range(start.count):
        j = start.columns[i]
        w = min(max(start.values[i], lower_bound(s, j)), upper_bound(s, j))
        if w and can_move(s, j):
            columns[count], values[count] = j, w
            rounding_scale += fabs(w) * sqrt(s.design.weighting.square[j])
            count += 1
    if not count or rounding_scale > FARTHEST_START * s.certificate.rounding_scale:
        return False
    cdef Solution feasible = Solution(columns=columns, values=values, count=count, intercepts=NULL)
    load(s, &feasible)
    set_alpha(s, alpha)
    return True


cdef double gap_of(Solver* s, Target* target, const Solution* coef, double alpha) except -1 nogil:
    """The gap of anyone's coefficients, which must be feasible."""
    cdef Check outside
    cdef Coordinate* c
    cdef Py_ssize_t i
    if is_concave(s) and alpha:
        return gap_of_tangent(s, target, coef, alpha)
    if s.model:
        return gap_by_solving(s, target, coef, alpha)
    start_target(s, target)
    set_alpha(s, 0)
    admit_all(s, False)
    if not alpha:
        admit_all(s, True)
    load(s, coef)
    set_alpha(s, alpha)
    measure(s)
    cdef double objective = s.certificate.objective
    # The dual point is the residual projected off these columns, wherever that takes them.
    for i in range(s.size):
        c = s.coordinates + i
        if alpha * c.l1 == 0 and is_smooth(c, 0):
            c.lower, c.upper = -INFINITY, INFINITY
    certify(s)
    check(s, s.l1_level, s.l1_level, s.design.p, &outside)
    measure(s)
    return s.certificate.gap + max(objective - s.certificate.objective, 0)


cdef double gap_by_solving(Solver* s, Target* target, const Solution* coef,
                           double alpha) except -1 nogil:
    """A model's dual point is only as good as its step, so go on from there to the optimum."""
    cdef Output out
    memset(&out, 0, sizeof(Output))
    start_target(s, target)
    set_alpha(s, alpha)
    load(s, coef)
    cdef double objective = s.model.value + penalty_value(s)
    begin_path(s, target, &alpha, 1, coef)
    try:
        advance_path(s, &out)
    finally:
        release(&out.pool)
    return s.certificate.gap + max(objective - s.certificate.objective, 0)


cdef double gap_of_tangent(Solver* s, Target* target, const Solution* coef,
                           double alpha) except -1 nogil:
    """Solve the weighted lasso that touches a concave penalty at these coefficients."""
    fit_null(s, target)
    if s.model and s.model.is_degenerate:
        return gap_by_solving(s, target, coef, alpha)
    set_alpha(s, alpha)
    s.hessian.is_stale = True
    load(s, coef)
    take_tangent(s)
    freeze_tangent(s, True)
    measure(s)
    cdef double objective = s.certificate.objective
    solve_point(s, alpha, alpha, 0)
    return s.certificate.gap + max(objective - s.certificate.objective, 0)

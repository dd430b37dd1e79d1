"""Put a solver together for a design and its options, or for a bare quadratic."""


# How far along its grid a solver is.
cdef struct Walk:
    Grid grid
    const Solution* start
    Py_ssize_t next, solved
    double l1_top  # alpha_max * l1_ratio
    double step  # the last fall in alpha
    bint by_tableau


# Of the solver whose points are relaxed.
cdef struct Relaxation:
    Solver* solver  # NULL until it is needed
    bint has_begun  # on this target
    double* refit  # the last unpenalised fit, by column, and then its intercepts,
    bint has_converged, is_blended  # and whether w has since moved back towards the penalised one
    double* start


# A solver and its parts, in one allocation.
cdef struct Parts:
    Solver solver
    Sketch sketch
    Face face
    Momentum momentum
    Lanes lanes
    Blocks blocks
    ActiveSet active_set
    Dual dual
    GroupMomentum group_momentum
    GroupNewton group_newton
    Garrote garrote
    TermNewton term_newton
    Choice choice
    Guess guess
    Relaxation relaxation
    Walk walk


cdef inline double alpha_at(const Grid* grid, Py_ssize_t i) noexcept nogil:
    i = min(i, grid.length - 1)
    return grid.alphas[i] if grid.alphas else grid.top * exp(i * grid.log_step)


cdef Solver* open_solver(const Design* design, const PathOptions* options, Pool* pool,
                         Host* host) except NULL nogil:
    cdef Py_ssize_t j, p = design.p, stride = round_up(p + 1, 8)
    cdef Parts* parts = <Parts*> allocate_zeros(pool, sizeof(Parts))
    cdef Solver* s = &parts.solver
    s.design, s.options, s.pool, s.host = design, options, pool, host
    s.sketch, s.face, s.blocks, s.dual = &parts.sketch, &parts.face, &parts.blocks, &parts.dual
    s.active_set, s.group_newton, s.garrote = &parts.active_set, &parts.group_newton, &parts.garrote
    s.choice, s.guess, s.walk = &parts.choice, &parts.guess, &parts.walk
    s.momentum, s.lanes = &parts.momentum, &parts.lanes
    s.group_momentum, s.term_newton = &parts.group_momentum, &parts.term_newton
    s.relaxation, s.solve_quadratic = &parts.relaxation, solve_quadratic
    s.columns, s.correlation = integers(pool, 3 * stride + 8), doubles(pool, 5 * stride)
    s.position, s.room.columns = s.columns + stride, s.columns + 2 * stride
    s.l1, s.screen.bound = s.correlation + stride, s.correlation + 2 * stride
    s.room.values, s.screen.scores = s.correlation + 3 * stride, s.correlation + 4 * stride
    for j in range(p):
        s.l1[j] = (options.factors[j] if options.factors else 1) * column_scale(s, j)
    s.support.flag, s.unpenalised.flag = 1, 2
    s.support.factor.keeps_gram = options.l1_ratio < 1
    s.screen.has_scales = options.factors != NULL or options.standardize
    s.screen.unit, s.penalty, s.has_bounds = s.l1, &elastic_net, options.lower != NULL
    if options.groups:
        open_groups(s)
    if options.penalty in (MCP, SCAD):
        open_concave(s)
    elif options.penalty == SPARSE_GROUP and options.groups and options.penalty_parameter:
        open_sparse_group(s)
    (open_model if options.loss else open_least_squares)(s)
    if options.loss:
        open_schur(s)
    find_repeats(s)
    return s


cdef int start_target(Solver* s, Target* target) except -1 nogil:
    """Begin with w = 0 and an empty working set, as if no earlier target had been solved."""
    cdef Py_ssize_t j
    s.target, s.catch_up = target, NULL
    s.n_flat = 0
    s.size = s.n_unpenalised = s.support.factor.size = s.unpenalised.factor.size = 0
    s.unpenalised.regret = s.support.quiet_steps = 0
    for j in range(s.design.p):
        s.position[j], s.screen.bound[j] = -1, INFINITY
    hide_repeats(s)
    s.screen.is_on = s.is_separated = s.null.is_separated = s.relaxation.has_begun = False
    s.null.objective = s.inferred.error = -1
    memset(&s.certificate, 0, sizeof(Certificate))
    s.effort.newton_took_over, s.effort.growth, s.effort.slack = False, 0, 0
    s.effort.threshold, s.screen.lookahead, s.null.least_scale = INFINITY, 2, INFINITY
    start_methods(s, FIRST_SWEEPS)
    return s.datafit.start(s)


cdef int solve_quadratic(Quadratic* quadratic, const PathOptions* options, double alpha,
                         double allowed, Host* caller) except -1 nogil:
    """Move w to within the `allowed` gap of the penalised quadratic's minimum."""
    cdef Pool pool = Pool(first=NULL)
    cdef Host host  # whose counts are not the caller's
    cdef Target target
    cdef Solver* s
    cdef Py_ssize_t i
    memset(&host, 0, sizeof(Host))
    memset(&target, 0, sizeof(Target))
    host.scheduler, host.threads = caller.scheduler, 1
    # The start's residual stands for y, so its coefficients are set without a step.
    target.xy, target.square = <double*> quadratic.correlation, quadratic.square
    try:
        s = open_solver(gram_design(quadratic.gram, quadratic.size, &pool), options, &pool, &host)
        start_target(s, &target)
        start_methods(s, quadratic.sweeps or FIRST_SWEEPS)
        admit_all(s, False)
        admit_all(s, True)
        for i in range(s.size):
            s.coordinates[i].w = quadratic.w[s.columns[i]]
        s.null.objective, s.effort.slack = 0, allowed
        set_alpha(s, alpha)
        measure(s)
        solve_point(s, alpha, alpha, 0)
        for i in range(s.size):
            quadratic.w[s.columns[i]] = s.coordinates[i].w
        quadratic.sweeps = s.choice.sweeps
    finally:
        release(&pool)
    return spend(caller, host.unreported_work)

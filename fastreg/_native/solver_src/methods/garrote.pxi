"""Minimise over the groups' norms, with their directions fixed: a non-negative garrote (Yuan and
Lin 2006, section 4).

Block descent soon finds the directions, in which the penalty is stiff, but is slow to settle the
norms, and the gap feels those at first order. The norms are a lasso with one column for each group,
which `solve_quadratic` takes in Gram form. Its optimum leaves a gap of second order.
"""

cdef enum:
    MOST_GARROTE_STEPS = 1000


cdef struct Garrote:
    Products products
    double threshold  # the decrease at which sweeps give way to it
    double rounds, rounds_now  # that it takes for one alpha,
    double sweeps, sweeps_now  # and the sweeps before them
    double inner_sweeps  # that the norms' lasso takes
    double* gram
    double* images


# That lasso. A term is a group, or a lone coefficient as it is.
cdef struct Norms:
    Py_ssize_t size, k  # terms, and the working set's columns in them
    int* starts  # of each term, in these two:
    int* columns
    double* directions  # the change in w for a unit change in the term
    # One for each term.
    double* values
    double* correlation
    double* ridge
    double* factors
    double* lower
    double* upper
    double* gram


cdef int garrote_round(Solver* s, const Round* round) except -1 nogil:
    """Sweep for the directions, and then solve for the norms if the gap lags behind."""
    cdef Garrote* g = s.garrote
    cdef double target_gap = round.target_gap
    cdef Py_ssize_t before = s.n_iter
    mark_idle(s, round)
    move_to_guess(s, round.guess)
    cdef double decrease = descend(s, &by_blocks, min(g.threshold, target_gap), steps_left(s))
    g.sweeps_now += s.n_iter - before + 1
    if s.hessian.is_constant:
        certify(s)
    else:  # the step must stay open
        refresh_correlation(s)
        measure(s)
    cdef bint lags = s.certificate.closable > LAGGING_GAP * decrease
    cdef bint solves = lags and s.certificate.closable > target_gap
    if solves:
        solve_for_norms(s, target_gap)
        g.rounds_now += 1
    if solves or not s.hessian.is_constant:
        certify(s)
    g.threshold = (LOOSER_SWEEPS * g.threshold if lags and not solves
                   else next_threshold(s, g.threshold, decrease, target_gap, False))
    return 0


cdef int solve_for_norms(Solver* s, double target_gap) except -1 nogil:
    """The correlations must be up to date."""
    cdef Pool pool = Pool(first=NULL)
    cdef Norms norms
    cdef double by_images, by_products
    cdef size_t size
    try:
        list_norms(s, &norms, &pool)
        by_images = cost_by_images(s, norms.size, norms.k)
        by_products = cost_by_products(s, norms.k)
        if not 0 < norms.size <= MAX_GROUP_FACTOR or by_images == by_products == INFINITY:
            return 0  # the support has outgrown the estimate that chose this round
        size = norms.size * norms.size * sizeof(double)
        reserve(s.pool, &s.garrote.gram, size)
        norms.gram = <double*> memset(s.garrote.gram, 0, size)
        (gram_by_images if by_images < by_products else gram_by_products)(s, &norms, &pool)
        move_terms(s, &norms, solve_norms(s, &norms, target_gap, &pool))
    finally:
        release(&pool)
    return 0


cdef int list_norms(Solver* s, Norms* norms, Pool* pool) except -1 nogil:
    """The terms that are in, or nearly. A group at zero has the direction of its correlation."""
    cdef Py_ssize_t i, start = 0, size = 0, k = 0
    cdef const Coordinate* c
    cdef const double* v
    cdef double score
    cdef Block block
    cdef double* at = doubles(pool, 7 * s.size)
    cdef int* starts = integers(pool, 2 * s.size + 1)
    norms[0] = Norms(size=0, k=0, starts=starts, columns=starts + s.size + 1, directions=at,
                     values=at + s.size, correlation=at + 2 * s.size, ridge=at + 3 * s.size,
                     factors=at + 4 * s.size, lower=at + 5 * s.size, upper=at + 6 * s.size,
                     gram=NULL)
    while start < s.size:
        block = block_at(s, start)
        c, v, score = block.coordinates, s.correlation + start, 0
        start += block.size
        for i in range(block.size if c.l1 else 0):
            score += (v[i] / c[i].l1) ** 2
        score = sqrt(score)
        if c.l1 and not (block.norm or score > IDLE_SCORE * s.l1_level):
            continue
        for i in range(block.size):
            norms.columns[k + i] = s.columns[block.start + i]
            norms.directions[k + i] = (1 if not c.is_grouped
                                       else c[i].w / block.norm if block.norm
                                       else v[i] / c[i].l1 / score / c[i].l1)
        for i in range(1 if c.is_grouped else block.size):
            starts[size] = k + i
            if c.is_grouped:
                describe_term(norms, size, block.norm,
                              simd.dot(norms.directions + k, v, block.size), 1, block.ridge, 0,
                              INFINITY)
            else:
                describe_term(norms, size, c[i].w, v[i], c[i].l1, s.l2_level * c[i].l2,
                              c[i].lower, c[i].upper)
            size += 1
        k += block.size
    norms.size, norms.k, starts[size] = size, k, k
    return 0


cdef inline void describe_term(Norms* norms, Py_ssize_t t, double value, double correlation,
                               double factor, double ridge, double lower,
                               double upper) noexcept nogil:
    """The L2 term counts as part of the loss."""
    norms.values[t], norms.correlation[t] = value, correlation - ridge * value
    norms.factors[t], norms.ridge[t] = factor, ridge
    norms.lower[t], norms.upper[t] = lower, upper


cdef int gram_by_images(Solver* s, const Norms* norms, Pool* pool) except -1 nogil:
    """Sum each term's columns into one, and multiply those. This suits wide groups."""
    cdef Py_ssize_t t, first, length, size = norms.size
    cdef Py_ssize_t N = s.design.weighting.count * s.design.n_vectors, stride = round_up(N, 8) | 8
    cdef Residual scratch = s.by_rows
    scratch.values = doubles(pool, scratch.size)
    reserve(s.pool, &s.garrote.images, (2 - s.hessian.is_constant) * size * stride * sizeof(double))
    cdef double** right = <double**> allocate(pool, 3 * size * sizeof(double*))
    cdef double** left = right + size  # the same, times the Hessian
    cdef double** rows = right + 2 * size
    for t in range(size):
        first, right[t] = norms.starts[t], s.garrote.images + t * stride
        image(&scratch, Entries(columns=norms.columns + first, values=norms.directions + first,
                                count=norms.starts[t + 1] - first), right[t])
        left[t] = s.datafit.weigh_image(s, right[t], right[t] + size * stride)
        rows[t] = norms.gram + t * size
    while N:
        length = min(N, CROSS_ROWS)
        simd.cross(<const double**> right, <const double**> left, 0, size, length, rows)
        spend(s.host, length * size * size / 8.0)
        for t in range(2 * size):
            right[t] += length
        N -= length
    mirror(norms.gram, size, False)
    return 0


cdef int gram_by_products(Solver* s, const Norms* norms, Pool* pool) except -1 nogil:
    """Sum the columns' own cross-products, which are kept. This suits tasks."""
    cdef Products* kept = &s.garrote.products
    cdef Py_ssize_t t, at, place, K = s.hessian.copies
    update_products(s, kept, norms.columns, norms.k // K)
    cdef int* owners = integers(pool, kept.size * K)
    cdef double* directions = doubles(pool, kept.size * K)
    cdef double** rows = <double**> allocate(pool, kept.size * sizeof(double*))
    for t in range(norms.size):
        for at in range(norms.starts[t], norms.starts[t + 1]):
            place = kept.places[norms.columns[at] // K * K]
            owners[place], directions[place * K + at % K] = t, norms.directions[at]
            rows[place] = kept.gram + packed_row(place)
    return contract(s, kept, rows, directions, owners, norms.gram, norms.size)


cdef double* solve_norms(Solver* s, const Norms* norms, double target_gap,
                         Pool* pool) except NULL nogil:
    cdef Py_ssize_t t, size = norms.size
    cdef PathOptions options
    cdef Quadratic quadratic = Quadratic(
        size=size, gram=norms.gram, correlation=norms.correlation, sweeps=s.garrote.inner_sweeps,
        square=s.residual.ops.square(s.residual), w=doubles(pool, size))
    tally(s.host, GARROTES, 1)
    for t in range(size):
        norms.gram[t * size + t] += norms.ridge[t]
        quadratic.w[t] = norms.values[t]
    memset(&options, 0, sizeof(PathOptions))
    options.l1_ratio, options.tol, options.max_iter = 1, s.options.tol, MOST_GARROTE_STEPS
    options.factors, options.lower, options.upper = norms.factors, norms.lower, norms.upper
    s.solve_quadratic(&quadratic, &options, s.l1_level, GARROTE_GAP * target_gap, s.host)
    s.garrote.inner_sweeps = quadratic.sweeps
    return quadratic.w


cdef int move_terms(Solver* s, const Norms* norms, const double* values) except -1 nogil:
    cdef Entries moves = no_entries(s)
    cdef Py_ssize_t t, at
    cdef Coordinate* c
    cdef double w
    for t in range(norms.size):
        for at in range(norms.starts[t], norms.starts[t + 1] * (values[t] != norms.values[t])):
            c, w = coordinate_of(s, norms.columns[at]), values[t] * norms.directions[at]
            push(&moves, norms.columns[at], w - c.w, True)
            c.w = w
    return subtract(s.residual, moves)


cdef double cost_by_images(const Solver* s, double terms, double k) noexcept nogil:
    cdef double N = s.design.weighting.count * s.design.n_vectors
    if s.residual == &s.by_gram or terms * N > MOST_IMAGE_VALUES:
        return INFINITY
    return (k * s.residual.column_cost
            + terms * N * (HESSIAN_PASSES + terms / 2 / TILE_SPEEDUP))


cdef double cost_by_products(const Solver* s, double k) noexcept nogil:
    """Unpenalised tasks are terms of their own, though they share a column."""
    cdef double K = s.hessian.copies, side = k / K
    cdef const Products* kept = &s.garrote.products
    cdef double held = min(kept.size, side) if kept.epoch == s.hessian.epoch else 0
    if side > MAX_GROUP_FACTOR or K > 1 and s.n_unpenalised:
        return INFINITY
    return (side * side * (CONTRACTION_COST + K / TILE_SPEEDUP)
            + s.products.cross_cost * (s.effort.growth * side
                                       + K * (side * side - held * held) / 2 / HESSIAN_LIFE))


cdef double garrote_cost(const Solver* s, bint with_factoring) noexcept nogil:
    cdef const Garrote* g = s.garrote
    cdef double k = expected_support(s), terms = max(s.certificate.terms, 1)
    if terms > MAX_GROUP_FACTOR:
        return INFINITY
    cdef double solving = terms * terms * min(g.inner_sweeps, terms / CHOLESKY_SPEED)
    cdef double overhead = GARROTE_PASSES + in_sweeps(
        s, min(cost_by_images(s, terms, k), cost_by_products(s, k)) + solving, k)
    return max(g.sweeps, g.sweeps_now) + max(g.rounds, g.rounds_now) * overhead


cdef bint garrote_applies(const Solver* s) noexcept nogil:
    """Shuffled sweeps settle the norms sooner, except those of a few ill-conditioned tasks."""
    if group_momentum_applies(s) and (s.design.n_vectors == 1 or s.certificate.terms > FEW_TERMS):
        return False
    return has_blocks(s) and not s.effort.is_rough and is_on(GARROTE)


cdef void start_garrote(Solver* s) noexcept nogil:
    cdef Garrote* g = s.garrote
    g.products.epoch, g.threshold, g.inner_sweeps = -1, INFINITY, FIRST_SWEEPS
    g.rounds, g.sweeps, g.rounds_now, g.sweeps_now = FIRST_GARROTE_ROUNDS, 2, 0, 0


cdef bint learn_garrote(Solver* s) noexcept nogil:
    cdef Garrote* g = s.garrote
    if not g.sweeps_now:
        return False
    g.sweeps, g.rounds = (g.sweeps + g.sweeps_now) / 2, (g.rounds + g.rounds_now) / 2
    g.sweeps_now = g.rounds_now = 0
    return True


cdef Method garrote = Method(
    applies=garrote_applies, take_round=garrote_round, is_newton=False, cost=garrote_cost,
    start=start_garrote, learn=learn_garrote)

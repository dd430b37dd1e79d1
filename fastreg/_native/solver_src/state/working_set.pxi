"""The working set: the columns that the methods iterate on, and their residual."""


cdef inline double column_scale(const Solver* s, Py_ssize_t j) noexcept nogil:
    cdef double variance = s.design.variance[j]
    return sqrt(variance) if s.options.standardize and variance > 0 else 1


cdef inline Coordinate* coordinate_of(const Solver* s, int column) noexcept nogil:
    return s.coordinates + s.position[column]


cdef inline double lower_bound(const Solver* s, Py_ssize_t j) noexcept nogil:
    return s.options.lower[j] if s.options.lower else -INFINITY


cdef inline double upper_bound(const Solver* s, Py_ssize_t j) noexcept nogil:
    return s.options.upper[j] if s.options.upper else INFINITY


cdef inline bint can_move(const Solver* s, Py_ssize_t j) noexcept nogil:
    return s.l1[j] < INFINITY and s.design.weighting.square[j] > 0


cdef inline Py_ssize_t steps_left(const Solver* s) noexcept nogil:
    return s.effort.step_limit - s.n_iter


cdef inline void set_alpha(Solver* s, double alpha) noexcept nogil:
    s.alpha = alpha
    s.l1_level = alpha * s.options.l1_ratio
    s.l2_level = alpha * (1 - s.options.l1_ratio)


cdef inline Py_ssize_t term_of(const Solver* s, Py_ssize_t j) noexcept nogil:
    """The columns of one term of the penalty are consecutive, and enter and leave together."""
    return s.options.groups[j] if s.options.groups else j


cdef inline bint shares_term(const Solver* s, Py_ssize_t j) noexcept nogil:
    return s.l1[j] and (j and term_of(s, j - 1) == term_of(s, j)
                        or j + 1 < s.design.p and term_of(s, j + 1) == term_of(s, j))


cdef inline bint is_unpenalised(const Solver* s, const Coordinate* c) noexcept nogil:
    return not (s.alpha and (c.l1 or s.l2_level * c.l2))


cdef inline bint is_smooth(const Coordinate* c, double l1_level) noexcept nogil:
    """Whether the objective is differentiable in this coefficient: off its bounds and its kink."""
    return (c.w != 0 or l1_level * c.l1 == 0) and c.lower < c.w < c.upper


cdef inline (double, double) smooth_range(const Coordinate* c, bint upwards,
                                          double l1_level) noexcept nogil:
    """How far a coefficient can move on one side of its kink."""
    cdef bint has_kink = l1_level * c.l1 != 0 and not c.is_grouped
    return 0 if has_kink and upwards else c.lower, 0 if has_kink and not upwards else c.upper


cdef int admit(Solver* s, Entries listed) except -1 nogil:
    """Merge rising columns, with their correlations, into the working set."""
    cdef Py_ssize_t old = s.size - 1, m = listed.count, at
    cdef int j
    cdef double norm
    reserve(s.pool, &s.coordinates, max(s.size + m, 64) * sizeof(Coordinate))
    s.size += m
    while m:
        at, j = old + m, listed.columns[m - 1]
        if old >= 0 and s.columns[old] > j:
            j = s.columns[old]
            s.coordinates[at], s.correlation[at] = s.coordinates[old], s.correlation[old]
            old -= 1
        else:
            m -= 1
            s.correlation[at], s.screen.bound[j] = listed.values[m], -INFINITY
            norm = sqrt(s.design.weighting.square[j])
            s.coordinates[at] = Coordinate(
                w=0, l1=s.l1[j], l2=s.l1[j] * column_scale(s, j), lower=lower_bound(s, j),
                upper=upper_bound(s, j), norm=norm, square=norm * norm, epoch=-1, earlier_w=0,
                earlier_correlation=listed.values[m], factored=0, enters_upwards=False,
                is_idle=False, is_grouped=shares_term(s, j))
            s.n_unpenalised += s.l1[j] == 0
        s.columns[at], s.position[j] = j, at
    return 0


cdef int admit_all(Solver* s, bint penalised) except -1 nogil:
    cdef Entries listed = no_entries(s)
    cdef int j
    for j in range(s.design.p if penalised or s.options.factors else 0):
        push(&listed, j, 0, (s.l1[j] > 0) == penalised and can_move(s, j))
    correlate(s.residual, listed)
    return admit(s, listed)


cdef int load(Solver* s, const Solution* solution) except -1 nogil:
    """Set these coefficients, and make every other zero."""
    cdef Py_ssize_t i, given = 0
    cdef double w
    admit(s, list_absent(s, solution))
    cdef Entries moves = no_entries(s)
    for i in range(s.size):
        w = 0
        if given < solution.count and solution.columns[given] == s.columns[i]:
            w, given = solution.values[given], given + 1
        push(&moves, s.columns[i], w - s.coordinates[i].w, w != s.coordinates[i].w)
        s.coordinates[i].w = w
    return s.datafit.follow(s, moves, solution)


cdef Entries list_absent(Solver* s, const Solution* solution) noexcept nogil:
    """What the working set lacks of these columns and of their terms."""
    cdef Py_ssize_t i, seen, j = 0
    cdef Entries absent = no_entries(s)
    cdef int column
    for i in range(solution.count):
        column = solution.columns[i]
        seen, j = j, column
        while j > seen and term_of(s, j - 1) == term_of(s, column):
            j -= 1
        while j < s.design.p and term_of(s, j) == term_of(s, column):
            if j > column and i + 1 < solution.count and solution.columns[i + 1] <= j:
                break
            push(&absent, j, 0, s.position[j] < 0 and (j == column or can_move(s, j)))
            j += 1
    return absent


cdef Entries moves_since(const Solver* s, const double* earlier) noexcept nogil:
    """How the working set's w differ from these, or from 0 if they are NULL."""
    cdef Entries moves = no_entries(s)
    cdef Py_ssize_t i
    cdef double step
    for i in range(s.size):
        step = s.coordinates[i].w - (earlier[i] if earlier else 0)
        push(&moves, s.columns[i], step, step != 0)
    return moves


cdef inline int note_coefficients(Solver* s, double** earlier) except -1 nogil:
    """Keep the working set's w for `moves_since`, in an array that grows as needed."""
    cdef Py_ssize_t i
    reserve(s.pool, earlier, s.size * sizeof(double))
    for i in range(s.size):
        earlier[0][i] = s.coordinates[i].w
    return 0


cdef Entries go_to_guess(Solver* s, const Guess* guess) noexcept nogil:
    """Put w where the path is heading, without crossing a kink or a bound. Return the moves."""
    cdef Entries moves = no_entries(s)
    cdef Py_ssize_t i
    cdef double low, high, w
    cdef Coordinate* c
    for i in range(s.size):
        c = s.coordinates + i
        if is_smooth(c, s.l1_level):
            low, high = smooth_range(c, c.w > 0, s.l1_level)
            w = min(max(guess.w[i], low), high)
            push(&moves, s.columns[i], w - c.w, True)
            c.w = w
    return moves


cdef inline int catch_up(Solver* s) except -1 nogil:
    return s.catch_up(s) if s.catch_up else 0


cdef inline int refresh_correlation(Solver* s) except -1 nogil:
    s.inferred.error = -1
    return s.residual.ops.dots(s.residual, s.columns, s.size, s.correlation)


cdef int refresh_uninferred(Solver* s) except -1 nogil:
    cdef Entries listed = no_entries(s)
    cdef Py_ssize_t i
    for i in range(0 if s.inferred.is_all else s.size):
        push(&listed, s.columns[i], 0, not s.coordinates[i].factored & s.support.flag)
    correlate(s.residual, listed)
    for i in range(listed.count):
        s.correlation[s.position[listed.columns[i]]] = listed.values[i]
    return 0


cdef int use_rows(Solver* s) except -1 nogil:
    """Go on with real residuals, which are slower than the Gram form but lose fewer digits.

    Return whether that is a change.
    """
    if s.screening == &s.by_rows and s.residual or not s.design.by_rows:
        return False
    if not s.by_rows.ops:
        open_residual(&s.by_rows, s.design, s.design.by_rows, s.pool, s.host)
    switch_to(s, &s.by_rows)
    return True


cdef int use_gram(Solver* s) except -1 nogil:
    """Form the Gram matrix that the design deferred, for its one target, and go on with it."""
    cdef Covariance moments
    cdef Design* own = <Design*> allocate(s.pool, sizeof(Design))
    own[0] = s.design[0]
    form_gram(own, &s.target.y, &moments, s.pool, s.host)
    describe_target(s.target, own, &moments, 0, doubles(s.pool, own.p))
    return adopt_gram(s, own)


cdef int adopt_gram(Solver* s, const Design* design) except -1 nogil:
    open_residual(&s.by_gram, design, &gram_operations, s.pool, s.host)
    s.products = &s.by_gram
    return switch_to(s, &s.by_gram)


cdef int switch_to(Solver* s, Residual* residual) except -1 nogil:
    s.residual = s.screening = residual
    residual.ops.reset(residual, s.target)
    memset(residual.anchor, 0, residual.size * sizeof(double))
    subtract(residual, moves_since(s, NULL))
    return refresh_correlation(s)


cdef void raw_intercepts(const Solver* s, double* out) noexcept nogil:
    """The intercepts that go with X as it was given, not centred."""
    cdef const double* centre = s.design.weighting.centre
    cdef int K = s.design.n_vectors
    cdef Py_ssize_t i
    s.datafit.intercepts(s, out)
    for i in range(s.size if s.has_intercept else 0):
        out[s.columns[i] % K if K > 1 else 0] -= s.coordinates[i].w * centre[s.columns[i]]


cdef void centred_intercepts(const Solver* s, const Solution* solution, double* out) noexcept nogil:
    """The intercepts that go with the solver's centred columns."""
    cdef int j, K = s.design.n_vectors
    cdef Py_ssize_t i
    memcpy(out, solution.intercepts, K * sizeof(double))
    for i in range(solution.count):
        j = solution.columns[i]
        out[j % K if K > 1 else 0] += solution.values[i] * s.design.weighting.centre[j]


cdef Py_ssize_t list_nonzeros(Solver* s, int* columns, double* values,
                              double* intercepts) noexcept nogil:
    cdef Entries listed = Entries(columns=columns, values=values, count=0)
    cdef Py_ssize_t i
    for i in range(s.size):
        push(&listed, s.columns[i], s.coordinates[i].w, s.coordinates[i].w != 0)
    raw_intercepts(s, intercepts)
    return listed.count

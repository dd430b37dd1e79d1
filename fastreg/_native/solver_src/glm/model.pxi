"""A loss's quadratic model, as one more storage, so that every method can minimise it.

About some η, a change u in η has the residual θ = r - H u, where H is the Hessian at this η or an
earlier one. The intercepts are minimised out of every step, so θ sums to 0. The storage's values
are θ, then u, then the intercepts' part of u. Its columns are those of the rows' own storage, so
the cache, the shadow and the screen's bounds stand whatever H is.
"""


# A loss other than squared error: where it stands, and its quadratic model there.
cdef struct Model:
    const Loss* loss
    Response response
    double* targets
    Py_ssize_t N  # values in a vector
    bint is_degenerate
    double* intercepts  # of the centred columns
    double* earlier_intercepts
    double* eta
    double* earlier_eta  # at the alpha before
    double amplification  # of rounding in η, by extrapolating it
    double* residual
    double value, residual_norm
    double gap, gap_t  # the loss's part of the gap, and at which t; -1 if it is out of date

    Residual* rows
    Residual quadratic
    double* diagonal
    double* totals  # its weighted sum for each coefficient vector
    Factor intercept_factor
    Py_ssize_t amendments  # since it was taken whole,
    double first_total  # and its total then

    Residual majoriser, plain
    bint is_stored
    double* stored  # the diagonal as a residual of the rows,
    const double** scales  # and as the storage's scales
    double* means  # of the columns, weighted by it
    double* swept_from  # the working set's w before the sweeps

    # The step being taken, or the last one.
    bint is_open, is_fresh, is_narrowed
    double* ends  # the working set's w before it, then after it
    double start_penalty, start_along, move, gain, length
    Py_ssize_t start_iter
    double wasted  # on rounds, since the Hessian was taken

    # Scratch.
    double* trial
    double* u
    double* v
    double* shifts
    double* panel
    int* plain_columns


cdef inline Model* model_of(const Residual* r) noexcept nogil:
    return (<Solver*> r.state).model


cdef int take_hessian(Solver* s) except -1 nogil:
    """Take the Hessian at the present η, and forget all that was made of the last one."""
    cdef Model* m = s.model
    m.loss.curvature(&m.response, m.diagonal)
    clear(s, &s.support)
    adopt_diagonal(s)
    m.amendments, m.first_total = 0, m.totals[0]
    return 0


cdef int adopt_diagonal(Solver* s) except -1 nogil:
    cdef Model* m = s.model
    cdef Factor* factor = &m.intercept_factor
    cdef Py_ssize_t k, K = m.response.K, n = m.response.n
    s.hessian.scale = 0
    for k in range(K):
        m.totals[k] = simd.dot(m.response.weights, m.diagonal + k * n, n)
        s.hessian.scale = max(s.hessian.scale, m.totals[k])
    s.hessian.scale = max(s.hessian.scale, LEAST_CURVATURE)
    s.hessian.usual_scale = m.response.usual_curvature or s.hessian.scale
    if s.has_intercept:
        memset(factor.triangle, 0, packed_row(K) * sizeof(double))
        for k in range(K):
            factor.rows[k] = factor.triangle + packed_row(k)
            factor.shifts[k] = DBL_EPSILON * m.totals[k] * (K - 1) + LEAST_CURVATURE
        if m.loss.intercept_hessian:
            m.loss.intercept_hessian(&m.response, factor.rows)
        else:
            factor.triangle[0] = m.totals[0]
        eliminate(factor, m.rows, 0, K)
    clear(s, &s.unpenalised)
    s.hessian.epoch += 1
    s.unpenalised.regret = 0
    m.is_stored, s.hessian.is_stale, m.wasted = False, False, 0
    s.hessian.upkeep = m.N * (HESSIAN_PASSES + K / 2.0 / TILE_SPEEDUP)
    return 0


cdef inline void hessian_times(Model* m, const double* u, double* out) noexcept nogil:
    if m.loss.hessian_times:
        m.loss.hessian_times(&m.response, u, out)
    else:
        multiply_each(u, m.diagonal, m.N, out)


cdef inline double weighted_dot(const Model* m, const double* a, const double* b) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t k, n = m.response.n
    for k in range(m.response.K):
        total += simd.scaled_dot(a + k * n, m.response.weights, b + k * n, n)
    return total


cdef void solve_intercepts(Model* m, const double* v) noexcept nogil:
    """m.shifts = the Newton step in the intercepts alone, for the residual v"""
    cdef Py_ssize_t k, K = m.response.K, n = m.response.n
    for k in range(K):
        m.shifts[k] = simd.dot(m.response.weights, v + k * n, n)
    solve_shifts(m)


cdef inline void solve_shifts(Model* m) noexcept nogil:
    simd.forward(m.intercept_factor.triangle, m.response.K, &m.shifts, 1)
    simd.backward(m.intercept_factor.triangle, m.response.K, m.shifts)


cdef bint profile_by_halves(Model* m, bint has_intercept, Py_ssize_t first,
                            Py_ssize_t count) noexcept nogil:
    """m.v = H @ (m.u less its best intercepts), for the price of one product, if the loss can.

    Only `count` of m.u's vectors from `first` are read; the others stand for zeros.
    """
    if not (m.loss.hessian_sums and m.loss.hessian_sums(&m.response, m.u, first, count, m.shifts)):
        return False
    if has_intercept:
        solve_shifts(m)
    else:
        memset(m.shifts, 0, m.response.K * sizeof(double))
    m.loss.hessian_shifted(&m.response, m.u, first, count, m.shifts, m.v)
    return True


cdef void profile(Model* m, bint has_intercept) noexcept nogil:
    """Take from m.u its best intercepts, left in m.shifts, and set m.v = H @ m.u."""
    cdef Py_ssize_t k, n = m.response.n
    cdef bint is_done = has_intercept and profile_by_halves(m, True, 0, m.response.K)
    if not is_done:
        hessian_times(m, m.u, m.v)
    if not has_intercept:
        return
    if not is_done:
        solve_intercepts(m, m.v)
    for k in range(m.response.K):
        subtract_constant(m.u + k * n, m.shifts[k], n, m.u + k * n)
    if not is_done:
        hessian_times(m, m.u, m.v)


cdef int model_reset(Residual* r, Target* target) except -1 nogil:
    """Start a model at the present η, with the step in the intercepts taken."""
    cdef Model* m = model_of(r)
    cdef Py_ssize_t k, n = m.response.n
    if m.loss.expand:
        m.loss.expand(&m.response)
    memcpy(r.values, m.residual, m.N * sizeof(double))
    memset(r.values + m.N, 0, (r.size - m.N) * sizeof(double))
    m.residual_norm = sqrt(weighted_dot(m, r.values, r.values))
    if owner(r).has_intercept:
        solve_intercepts(m, m.residual)
        for k in range(m.response.K):
            subtract_constant(r.values + m.N + k * n, -m.shifts[k], n, r.values + m.N + k * n)
            r.values[2 * m.N + k] = m.shifts[k]
        hessian_times(m, r.values + m.N, m.v)
        add_multiple(m.v, -1, m.N, r.values)
    return 0


cdef int model_subtract(Residual* r, const int* columns, Py_ssize_t count,
                        const double* steps) except -1 nogil:
    cdef Model* m = model_of(r)
    if not count:
        return 0
    image(m.rows, Entries(columns=<int*> columns, values=<double*> steps, count=count), m.u)
    profile(m, owner(r).has_intercept)
    add_multiple(m.v, 1, m.N, r.values)
    add_multiple(m.u, -1, m.N, r.values + m.N)
    if owner(r).has_intercept:
        add_multiple(m.shifts, 1, m.response.K, r.values + 2 * m.N)
    return spend(r.host, HESSIAN_PASSES * m.N)


cdef int model_dots(Residual* r, const int* columns, Py_ssize_t count, double* out) except -1 nogil:
    """This leaves θ in the rows' residual, where the screen expects it."""
    cdef Residual* rows = model_of(r).rows
    rows.ops.assign(rows, r.values)
    return rows.ops.dots(rows, columns, count, out)


cdef int model_multiply(Residual* r, const int* columns, Py_ssize_t count, const double* v,
                        double* out) except -1 nogil:
    """No residual is kept up to date, which spares half the passes over the rows."""
    cdef Model* m = model_of(r)
    cdef bint has_intercept = owner(r).has_intercept
    image(m.rows, Entries(columns=<int*> columns, values=<double*> v, count=count), m.u)
    if not profile_by_halves(m, has_intercept, 0, m.response.K):
        profile(m, has_intercept)
    m.rows.ops.assign(m.rows, m.v)
    m.rows.ops.dots(m.rows, columns, count, out)
    return spend(r.host, HESSIAN_PASSES * m.N)


cdef int hessian_column(Model* m, int column, double* out) except -1 nogil:
    cdef double step = -1
    cdef int K = m.response.K, plain_column = column // K
    cdef Py_ssize_t k = column % K, n = m.response.n
    cdef bint has_intercept = owner(&m.quadratic).has_intercept
    cdef Residual plain = m.rows.base[0] if m.rows.base else m.rows[0]
    plain.values = m.rows.values
    image(&plain, Entries(columns=&plain_column, values=&step, count=1), m.u + k * n)
    if not profile_by_halves(m, has_intercept, k, 1):
        memset(m.u, 0, k * n * sizeof(double))
        memset(m.u + (k + 1) * n, 0, (K - k - 1) * n * sizeof(double))
        profile(m, has_intercept)
    assign_to(m.rows, m.v, out)
    return spend(m.rows.host, HESSIAN_PASSES * m.N)


cdef inline void assign_to(const Residual* like, const double* v, double* out) noexcept nogil:
    """Write v to `out` as that storage holds a residual."""
    cdef Residual other = like[0]
    other.values = out
    other.ops.assign(&other, v)


cdef int model_cross(Residual* r, const int* columns, Py_ssize_t k, Py_ssize_t count,
                     double** rows) except -1 nogil:
    """Multiply some new columns at a time by H, and then by all the columns before them."""
    cdef Model* m = model_of(r)
    cdef Residual* space = m.rows
    if not m.loss.hessian_times:
        return m.majoriser.ops.cross(&m.majoriser, columns, k, count, rows)
    cdef Py_ssize_t a, b, first = 0, stride = round_up(space.size, 8) | 8
    cdef Py_ssize_t width = min(min(max(PANEL_BYTES // (48 * stride), 1), 8) * 6, count)
    reserve(space.pool, &m.panel, width * (stride + k + count) * sizeof(double))
    cdef double* products = m.panel + width * stride
    cdef Bundle panel = Bundle(values=m.panel, scalars=NULL, stride=stride, count=0)
    while first < count:
        panel.count = min(width, count - first)
        memset(m.panel, 0, panel.count * stride * sizeof(double))
        for a in range(panel.count):
            hessian_column(m, columns[k + first + a], m.panel + a * stride)
        space.ops.dots_many(space, columns, k + first + panel.count, panel, True, products)
        for a in range(panel.count):
            for b in range(k + first + a + 1):
                rows[first + a][b] = products[b * panel.count + a]
        first += width
    return 0


cdef double model_square(Residual* r) noexcept nogil:
    """The methods use this only as a scale, so the true loss serves."""
    return 2 * max(model_of(r).value, 0)


cdef inline Solver* owner(const Residual* r) noexcept nogil:
    return <Solver*> r.state


cdef double* weigh_by_hessian(Solver* s, double* image, double* room) noexcept nogil:
    cdef Model* m = s.model
    cdef Py_ssize_t k, n = m.response.n
    memcpy(m.u, image, m.N * sizeof(double))
    profile(m, s.has_intercept)
    for k in range(m.response.K):
        multiply_each(m.v + k * n, m.response.weights, n, room + k * n)
    return room


cdef Operations model_operations
model_operations.reset = model_reset
model_operations.dots = model_dots
model_operations.subtract = model_subtract
model_operations.multiply = model_multiply
model_operations.cross = model_cross
model_operations.square = model_square

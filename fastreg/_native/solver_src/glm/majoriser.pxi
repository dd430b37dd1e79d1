"""The model with a diagonal D >= H for its Hessian, which is what coordinate descent sweeps on.

Lowering this lowers the model (Lange, Hunter and Yang 2000), and a step costs only the column's own
entries. Its residual is the rows' values plus m.shifts[k]·D, which is the intercepts' part.
"""


cdef void store_diagonal(Model* m) noexcept nogil:
    """Put D in the storage's own forms, once for each Hessian."""
    cdef Py_ssize_t k
    if m.is_stored:
        return
    m.plain = m.rows.base[0] if m.rows.base else m.rows[0]
    assign_to(m.rows, m.diagonal, m.stored)
    for k in range(m.response.K):
        m.scales[k] = m.plain.ops.as_scales(&m.plain, m.diagonal + k * m.response.n,
                                            m.stored + k * m.plain.size)
    m.is_stored = True


cdef inline Residual* plain_at(Model* m, double* values, Py_ssize_t k) noexcept nogil:
    """X's own storage, on vector k of `values`."""
    m.plain.values, m.plain.scalar = values + k * m.plain.size, 0
    return &m.plain


cdef inline (int, int) unstack(const Model* m, int column) noexcept nogil:
    """X's column, and the coefficient vector."""
    cdef int K = m.response.K
    if K == 1:
        return column, 0
    return column // K, column % K


cdef inline double inverse_total(const Model* m, Py_ssize_t k) noexcept nogil:
    """What turns a column's product with D into its mean, where columns are centred."""
    return 1 / m.totals[k] if m.rows.design.has_intercept and m.totals[k] > DBL_MIN else 0


cdef void weigh_coordinates(Solver* s) noexcept nogil:
    """Give each coordinate its mean and its curvature under D."""
    cdef Model* m = s.model
    cdef Coordinate* c
    cdef Py_ssize_t i
    cdef double mean, square
    cdef int j, k
    store_diagonal(m)
    for i in range(s.size):
        c = s.coordinates + i
        if c.epoch == s.hessian.epoch:
            continue
        j, k = unstack(m, s.columns[i])
        mean = m.means[s.columns[i]] = (m.plain.ops.dot(plain_at(m, m.stored, k), j)
                                        * inverse_total(m, k))
        square = m.plain.ops.scaled_square(&m.plain, j, m.scales[k])
        c.square = max(square - mean * mean * m.totals[k], 0) + damping(s, c) + DAMPING * square
        c.epoch = s.hessian.epoch
        s.hessian.upkeep += 2 * m.plain.column_cost


cdef void estimate_curvatures(Solver* s) noexcept nogil:
    """Well enough to precondition. A dense column meets all of D, so D's mean serves."""
    cdef Coordinate* c
    cdef Py_ssize_t i
    if s.design.by_rows.is_sparse:
        weigh_coordinates(s)
        return
    for i in range(s.size):
        c = s.coordinates + i
        if c.epoch != s.hessian.epoch:
            c.square = (c.norm * c.norm * s.model.totals[unstack(s.model, s.columns[i])[1]]
                        + damping(s, c))


cdef Residual* begin_sweeps(Solver* s) except NULL nogil:
    cdef Model* m = s.model
    weigh_coordinates(s)
    m.rows.ops.assign(m.rows, m.quadratic.values)
    memset(m.shifts, 0, m.response.K * sizeof(double))
    note_coefficients(s, &m.swept_from)
    return &m.majoriser


cdef int end_sweeps(Solver* s) except -1 nogil:
    """Take the sweeps' steps in the model itself."""
    if s.model.loss.ignores_common and s.penalty.is_separable and not (s.l2_level or s.has_bounds):
        shift_to_medians(s)
    return subtract(s.residual, moves_since(s, s.model.swept_from))


cdef double majoriser_dot(Residual* r, int column) noexcept nogil:
    cdef Model* m = model_of(r)
    cdef int j, k
    j, k = unstack(m, column)
    return (m.plain.ops.dot(plain_at(m, m.rows.values, k), j)
            + m.shifts[k] * m.totals[k] * m.means[column])


cdef void majoriser_step(Residual* r, int column, double step) noexcept nogil:
    cdef Model* m = model_of(r)
    cdef int j, k
    j, k = unstack(m, column)
    m.plain.ops.scaled_step(plain_at(m, m.rows.values, k), j, step, m.scales[k])
    m.shifts[k] += step * m.means[column]


cdef int majoriser_dots(Residual* r, const int* columns, Py_ssize_t count,
                        double* out) except -1 nogil:
    cdef Model* m = model_of(r)
    cdef Py_ssize_t c, k
    m.rows.ops.dots(m.rows, columns, count, out)
    for c in range(count):
        k = columns[c] % m.response.K
        out[c] += m.shifts[k] * m.totals[k] * m.means[columns[c]]
    return 0


cdef int majoriser_subtract(Residual* r, const int* columns, Py_ssize_t count,
                            const double* steps) except -1 nogil:
    cdef Py_ssize_t c
    for c in range(count):
        majoriser_step(r, columns[c], steps[c])
    return 0


cdef int majoriser_cross(Residual* r, const int* columns, Py_ssize_t k, Py_ssize_t count,
                         double** rows) except -1 nogil:
    """For columns of one coefficient vector."""
    if not count:
        return 0
    cdef Model* m = model_of(r)
    cdef Py_ssize_t a, c, vector = columns[0] % m.response.K
    store_diagonal(m)
    reserve(r.pool, &m.plain_columns, (k + count) * sizeof(int))
    reserve(r.pool, &m.panel, (k + count) * sizeof(double))
    for c in range(k + count):
        m.plain_columns[c] = columns[c] // m.response.K
    # Those before the new columns have been here under this Hessian, and left their means.
    m.plain.ops.dots(plain_at(m, m.stored, vector), m.plain_columns + k, count, m.panel)
    for a in range(count):
        m.means[columns[k + a]] = m.panel[a] * inverse_total(m, vector)
    for c in range(k + count):
        m.panel[c] = m.means[columns[c]]
    m.plain.ops.scaled_cross(&m.plain, m.plain_columns, k, count, m.scales[vector], rows)
    for a in range(count):
        add_multiple(m.panel, -m.panel[k + a] * m.totals[vector], k + a + 1, rows[a])
    return 0


cdef Operations majoriser_operations
majoriser_operations.dot = majoriser_dot
majoriser_operations.step = majoriser_step
majoriser_operations.dots = majoriser_dots
majoriser_operations.subtract = majoriser_subtract
majoriser_operations.cross = majoriser_cross

"""The one loop along the grid of alphas, for every storage and every option."""

from libc.math cimport INFINITY, exp, fabs, log, sqrt

from ._certificate cimport measure
from ._host cimport spend
from ._levers cimport WARM_START, WORKING_SET, is_on
from ._memory cimport doubles, integers
from ._output cimport write_point
from ._point cimport certify, solve_point
from ._relax cimport relax_path
from ._screen cimport Check, check, strongest_pull
from ._state cimport (
    Coordinate, admit_listed, can_move, is_smooth, load, lower_bound, set_alpha, start_target,
    upper_bound, use_gram, use_rows,
)

cdef enum:
    SCREENED_COLUMNS = 48  # with no more than these, screening costs more than it saves

# alpha_max is known to this relative precision, which depends on the storage.
cdef double ALPHA_MAX_ROUNDING = 1e-12
cdef double RIDGE_GRID_RATIO = 1e-3
# What a column of the support costs at one alpha, growth included, in entries of a Gram matrix.
cdef double SUPPORT_COST = 700


cdef double fit_null(Solver* s, Target* target) except -1 nogil:
    """Fit the intercept and the unpenalised columns alone. Return alpha_max * l1_ratio."""
    start_target(s, target)
    set_alpha(s, 0)
    admit_all(s, False)
    if s.size:
        solve_point(s, 0, 0, 0)
    else:
        measure(s)
    s.null_objective, s.n_iter = s.certificate.objective, 0
    s.screened = s.design.p > SCREENED_COLUMNS and is_on(WORKING_SET)
    if not s.screened:
        admit_all(s, True)
    if s.null_objective <= s.resolution:
        return 0  # what is left of y is rounding
    return strongest_pull(s)


cdef int admit_all(Solver* s, bint penalised) except -1 nogil:
    cdef Py_ssize_t j, count = 0
    if penalised or s.settings.factors:
        for j in range(s.design.p):
            if (s.l1[j] > 0) == penalised and can_move(s, j):
                s.indices[count] = j
                count += 1
    return admit_listed(s, count)


cdef struct Grid:
    const double* alphas  # NULL: log-spaced
    Py_ssize_t length
    double top, log_step


cdef inline double alpha_at(const Grid* grid, Py_ssize_t i) noexcept nogil:
    i = min(i, grid.length - 1)
    return grid.alphas[i] if grid.alphas else grid.top * exp(i * grid.log_step)


cdef Grid default_grid(const Solver* s, double strongest) noexcept nogil:
    cdef double eps = s.settings.eps, ratio = s.settings.l1_ratio
    cdef Py_ssize_t j, p = 0, length = s.settings.n_alphas
    if not eps:
        for j in range(s.design.p):
            p += s.l1[j] < INFINITY
        eps = 1e-3 if s.design.rows.count >= p else 1e-2
    return Grid(alphas=NULL, length=length, log_step=log(eps) / max(length - 1, 1),
                top=min(strongest / (ratio or RIDGE_GRID_RATIO), 1e300) if strongest else 1)


cdef Py_ssize_t solve_path(Solver* s, Target* target, const double* alphas, Py_ssize_t n_alphas,
                           const Start* start, bint counts_points, Output* out) except -1 nogil:
    """Append the path on falling `alphas`, or on its own grid if NULL. Return its length."""
    cdef double strongest = fit_null(s, target)
    cdef Grid grid = (Grid(alphas=alphas, length=n_alphas, top=0, log_step=0) if alphas
                      else default_grid(s, strongest))
    cdef Py_ssize_t i, first_point = out.n_points, first_value = out.n_values, solved = 0
    cdef double alpha, next_alpha = alpha_at(&grid, 0), step = 0, last_step
    for i in range(grid.length):
        alpha, next_alpha = next_alpha, alpha_at(&grid, i + 1)
        if alpha * s.settings.l1_ratio >= strongest * (1 - ALPHA_MAX_ROUNDING):
            s.alpha = alpha  # the null fit stands, and its certificate too
        else:
            if not is_on(WARM_START):
                fit_null(s, target)
                solved = 0
            if not alpha:  # the Gram form cannot tell dependent columns from nearly dependent ones
                use_rows(s)
            elif has_outgrown_rows(s, grid.length - i):
                use_gram(s)
            if not solved:
                s.alpha = strongest / s.settings.l1_ratio
                if start:
                    warm_start(s, start, alpha)
            last_step, step = step, s.alpha - alpha
            solve_point(s, alpha, next_alpha,
                        step / last_step if solved and step < 2 * last_step < INFINITY else 0)
            solved += 1
        if has_too_many_features(s):
            break
        write_point(out, s)
        s.host.finished += counts_points
        spend(s.host, 500 + 50 * s.size)
    if s.settings.relax:
        relax_path(s, out, first_point, first_value)
    return out.n_points - first_point


cdef inline bint has_outgrown_rows(const Solver* s, double alphas_left) noexcept nogil:
    """Whether the passes over the support still to come should cost more than a Gram matrix."""
    cdef double k = s.certificate.support, p = s.design.p
    cdef bint is_growing = k > p / 40 and s.settings.max_features > p / 8
    return (s.design.defers_gram and not s.by_gram.ops and is_growing
            and SUPPORT_COST * k * alphas_left > p * p)


cdef bint has_too_many_features(const Solver* s) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    if s.certificate.support <= s.settings.max_features:
        return False
    for i in range(s.size):
        count += s.coordinates[i].w != 0 and s.coordinates[i].l1 > 0
    return count > s.settings.max_features


cdef int warm_start(Solver* s, const Start* start, double alpha) except -1 nogil:
    """Move to the caller's coefficients, unless they are worse than the null fit."""
    cdef Py_ssize_t i, count = 0
    cdef double w, mass = 0, at_null = s.alpha
    cdef int j
    cdef int* columns = integers(s.pool, start.count)
    cdef double* values = doubles(s.pool, start.count)
    for i in range(start.count):
        j = start.columns[i]
        w = min(max(start.values[i], lower_bound(s, j)), upper_bound(s, j))
        if w and can_move(s, j):
            columns[count], values[count] = j, w
            mass += fabs(w) * sqrt(s.design.square[j])
            count += 1
    # The residual is only ever updated, so a far start would leave its rounding in it for good.
    if not count or mass > 1e3 * s.certificate.mass:
        return 0
    load(s, columns, values, count)
    set_alpha(s, alpha)
    measure(s)
    if s.certificate.objective > s.null_objective:
        fit_null(s, s.target)
        s.alpha = at_null
    return 0


cdef double gap_of(Solver* s, Target* target, const Start* coef, double alpha) except -1 nogil:
    """The gap of anyone's coefficients, which must be feasible."""
    cdef Check outside
    cdef Coordinate* c
    cdef Py_ssize_t i
    start_target(s, target)
    set_alpha(s, 0)
    admit_all(s, False)
    if not alpha:
        admit_all(s, True)
    load(s, coef.columns, coef.values, coef.count)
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

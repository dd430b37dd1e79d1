"""Python's matrices, moments and `Settings`, as the structs that the solver takes."""

cdef dict PENALTIES = {"SparseGroup": solver.SPARSE_GROUP, "MCP": solver.MCP, "SCAD": solver.SCAD}


cdef inline void* data(cnp.ndarray array) noexcept:
    return NULL if array is None else cnp.PyArray_DATA(array)


cdef Compressed as_compressed(tuple arrays, Py_ssize_t n) except *:
    cdef const int64_t* starts = <int64_t*> data(arrays[2])
    return Compressed(values=<double*> data(arrays[0]), rows=<int*> data(arrays[1]), starts=starts,
                      stops=starts + 1, n=n, entries=starts[len(arrays[2]) - 1],
                      has_explicit=False)


cdef Covariance as_covariance(tuple arrays) except *:
    origin, offset, xx, yx, yy = arrays
    return Covariance(origin=<double*> data(origin), offset=<double*> data(offset),
                      xx=<double*> data(xx), yx=<double*> data(yx), yy=<double*> data(yy))


cdef PathOptions path_options(settings) except *:
    """The options point into the arrays of `settings`, which the caller keeps alive."""
    alphas = settings.alphas
    cdef bint is_count = type(alphas) is int
    cdef PathOptions options = PathOptions(
        l1_ratio=settings.l1_ratio, tol=settings.tol, relax=settings.relax, eps=settings.eps,
        max_iter=settings.max_iter, n_alphas=alphas if is_count else len(alphas),
        max_features=settings.max_features, standardize=settings.standardize,
        factors=<double*> data(settings.factors), groups=<int*> data(settings.groups),
        lower=<double*> data(settings.lower), upper=<double*> data(settings.upper),
        loss=loss_named(settings.loss), loss_parameter=0, reach=FIXED, penalty=solver.LASSO,
        penalty_parameter=0, needs_optimum=is_count)
    if (penalty := settings.outcome.penalty) is not None:
        options.penalty, options.penalty_parameter = PENALTIES[penalty.name], penalty.parameter
    if options.loss:
        options.loss_parameter = settings.outcome.traits.parameter
    if is_count and settings.has_default_grid:
        options.reach = ALL_SCALES if settings.for_selection else SMALL_SCALES
    return options


cdef const double* given_grid(settings) except? NULL:
    return NULL if type(settings.alphas) is int else <double*> data(settings.alphas)


cdef int bind(Dataset* dataset, X, cnp.ndarray Y, offsets, cnp.ndarray weights, settings) except -1:
    """X is None, what `as_source` takes, or CSC as (float64 values, int32 rows, int64 starts)."""
    layout = settings.layout
    dataset.design.has_intercept = settings.fit_intercept
    dataset.n_vectors, dataset.y_width = layout.n_vectors or 1, settings.y_width
    if X is None:
        return 0
    dataset.Y, dataset.columns = as_source(Y), <int*> data(layout.order)
    dataset.n_rows, dataset.weights = dataset.Y.n, <double*> data(weights)
    if offsets is not None:
        dataset.offsets = as_source(offsets)
    if type(X) is tuple:
        dataset.design.sparse = as_compressed(X, dataset.Y.n)
        dataset.design.p = len(X[2]) - 1
    else:
        dataset.design.dense = as_source(X)
        dataset.design.p = dataset.design.dense.p
    return 0


cdef Solution as_solution(start) except *:
    if start is None:
        return Solution(columns=NULL, values=NULL, count=0, intercepts=NULL)
    return Solution(columns=<int*> data(start[0]), values=<double*> data(start[1]),
                    count=len(start[0]), intercepts=NULL)


cdef Py_ssize_t count_numbers(const double* padded, Py_ssize_t width) noexcept nogil:
    while width and padded[width - 1] != padded[width - 1]:
        width -= 1
    return width

"""Squared error, which is its own quadratic: the storages minimise it as it is."""


cdef int open_least_squares(Solver* s) except -1 nogil:
    s.datafit, s.has_intercept = &least_squares, s.design.has_intercept
    s.hessian.is_constant, s.hessian.scale, s.hessian.copies = True, 1, s.design.n_vectors
    s.hessian.usual_scale = 1
    if s.design.gram:
        open_residual(&s.by_gram, s.design, &gram_operations, s.pool, s.host)
    return 0


cdef int start_squares(Solver* s) except -1 nogil:
    s.residual = NULL
    if s.design.gram:
        s.residual = s.screening = &s.by_gram
        s.residual.ops.reset(s.residual, s.target)
    else:
        use_rows(s)
    s.products = s.residual
    s.null.y_norm = sqrt(s.residual.ops.square(s.residual))
    s.null.loss = s.null.y_norm * s.null.y_norm / 2
    s.null.excess = 0
    for k in range(s.design.n_vectors if s.null.loss else 0):
        s.null.excess += s.target[k].excess / (2 * s.null.loss)
    s.null.excess = min(s.null.excess, 1 - DBL_EPSILON)
    set_resolution(s, s.null.y_norm)
    return 0


cdef int follow_squares(Solver* s, Entries moves, const Solution* solution) except -1 nogil:
    subtract(s.residual, moves)
    return refresh_correlation(s)


cdef double squares_size(const Solver* s, double loss) noexcept nogil:
    return sqrt(2 * loss) + fabs(s.residual.scalar)


cdef double squares_gap(Solver* s, double t) noexcept nogil:
    return (1 - t) * (1 - t) * s.certificate.loss


cdef double* weigh_by_roots(Solver* s, double* image, double* room) noexcept nogil:
    cdef Py_ssize_t k, n = s.design.weighting.count
    for k in range(s.design.n_vectors):
        times_roots(&s.design.weighting, image + k * n, image + k * n)
    return image


cdef void target_centres(const Solver* s, double* out) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(s.design.n_vectors):
        out[k] = s.target[k].centre


cdef double twice_the_loss(const Solver* s) noexcept nogil:
    return 2 * s.certificate.loss


cdef int read_squares(Solver* s, Residual* scratch, double* residual,
                      double* variance) except -1 nogil:
    """A reset writes to the targets, and a path's bits must not depend on this."""
    cdef size_t size = s.design.n_vectors * sizeof(Target)
    if s.residual == &s.by_rows:
        scratch = s.residual
    else:
        scratch.ops.reset(scratch, <Target*> memcpy(allocate(scratch.pool, size), s.target, size))
        subtract(scratch, moves_since(s, NULL))
    scratch.ops.extract(scratch, residual)
    return 0


# What only a model needs.

cdef Residual* own_residual(Solver* s) except NULL nogil: return s.residual
cdef int no_step(Solver* s) except -1 nogil: return 0
cdef void no_estimate(Solver* s) noexcept nogil: pass
cdef void no_link(Solver* s, double trend) noexcept nogil: pass
cdef const double* no_curvatures(const Solver* s) noexcept nogil: return NULL
cdef bint never(const Solver* s) noexcept nogil: return False
cdef double no_bare_gap(const Solver* s) noexcept nogil: return INFINITY
cdef double whole_scale(const Solver* s) noexcept nogil: return 1
cdef double no_forcing(const Solver* s, double decrease) noexcept nogil: return 0
cdef double same_gain(const Solver* s, double drift) noexcept nogil: return drift


cdef Datafit least_squares = Datafit(
    start=start_squares, follow=follow_squares, extrapolate=no_link, finish_step=no_step,
    residual_size=squares_size, gap=squares_gap, bare_gap=no_bare_gap, begin_sweeps=own_residual,
    end_sweeps=no_step, estimate_curvatures=no_estimate, forcing=no_forcing,
    weigh_image=weigh_by_roots, is_restless=never, is_running_off=never, least_gain=same_gain,
    least_null_steps=0, intercepts=target_centres, list_solution=list_nonzeros,
    residual_square=twice_the_loss, read_rows=read_squares, curvatures=no_curvatures,
    linearise=NULL, largest_scale=whole_scale)

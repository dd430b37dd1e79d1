"""Conjugate gradients on a face, with a projected search (Moré and Toraldo 1991).

This is a Newton step without an exact factor: on a large support, or on nearly dependent columns.
The iteration runs with the signs fixed, and the search then puts the step within them.
"""

cdef enum:
    MOST_CG_STEPS = 500
    MOST_HALVINGS = 30


# The quadratic on the coefficients that are free to move.
cdef struct Face:
    Py_ssize_t k
    const int* columns
    double* room
    double* l2  # the penalty's part of the Hessian is this diagonal, and what `couple` adds
    void (*couple)(Solver* s, Face* face, const double* v) noexcept nogil  # adds to `product`
    void (*precondition)(Solver* s, Face* face) noexcept nogil  # from `slope` to `product`
    const Factor* factor
    double* scaling  # the inverse of the Hessian's diagonal
    double* least_step
    double* most_step
    double* correlation
    double* slope
    double* start_slope
    double* noise  # chasing a slope under this would run off along the null space
    double* step
    double* direction
    double* product
    bint is_followed  # by the residual, step by step
    double step_curvature
    Py_ssize_t crossings  # of kinks and bounds, by the step


cdef double conjugate_gradients(Solver* s, const Factor* factor, double threshold,
                                Py_ssize_t most_steps, double decrease) except -1 nogil:
    """Move the columns of `factor`, or if it is NULL all that are free to move.

    Return what the last step gained, or `decrease` as given if none is taken.
    """
    cdef Entries free = no_entries(s)
    cdef Py_ssize_t i
    if factor:
        free.columns, free.count = factor.columns, factor.size
    for i in range(0 if factor else s.size):
        push(&free, s.columns[i], 0, is_smooth(s.coordinates + i, s.l1_level))
    if most_steps <= 0 or not free.count:
        return decrease
    cdef Face* face = open_face(s, free.columns, free.count, False)
    face.factor = factor
    decrease = solve_face(s, face, threshold, 0, most_steps, decrease)
    step_within_face(s, face)
    return decrease


cdef double free_conjugate_gradients(Solver* s, double threshold, Py_ssize_t most_steps,
                                     double decrease) except -1 nogil:
    return conjugate_gradients(s, NULL, threshold, most_steps, decrease)


cdef double newton_cg(Solver* s, double threshold, Py_ssize_t most_steps) except -1 nogil:
    """Minimise a model with no kinks or bounds. The steps give its residual and correlations."""
    cdef Coordinate* c
    cdef double travel = 0, size = 0
    cdef Py_ssize_t i
    s.datafit.estimate_curvatures(s)
    cdef Face* face = open_face(s, s.columns, s.size, True)
    face.is_followed = True
    if has_whole_classes(s):
        face.precondition = precondition_classes
    cdef double decrease = solve_face(s, face, threshold, 0, most_steps, 0)
    for i in range(s.size):
        c = s.coordinates + i
        c.w += face.step[i]
        s.correlation[i] = face.slope[i] + face.l2[i] * c.w
        travel += fabs(face.step[i]) * c.norm
        size += fabs(c.w) * c.norm
    note_inferred(s, travel, size, True)
    return decrease


cdef double solve_face(Solver* s, Face* face, double threshold, double share,
                       Py_ssize_t most_steps, double decrease) except -1 nogil:
    """Find face.step. Stop when a step gains under `threshold`, or `share` of the best."""
    cdef Py_ssize_t i, crossings
    cdef double best = 0, energy, earlier = 0, curvature, length, carry
    memcpy(face.start_slope, face.slope, face.k * sizeof(double))
    for _ in range(min(most_steps, MOST_CG_STEPS)):
        if is_level(face):
            break
        face.precondition(s, face)
        energy = simd.dot(face.slope, face.product, face.k)
        carry, earlier = energy / earlier if earlier else 0, energy
        for i in range(face.k):
            face.direction[i] = face.product[i] + carry * face.direction[i]
        curvature = apply_hessian(s, face, face.direction)
        length, crossings = energy / curvature if curvature > 0 and energy > 0 else 0, 0
        if face.is_followed:
            add_multiple(s.residual.blank, length, s.residual.size, s.residual.values)
            memset(s.residual.blank, 0, s.residual.size * sizeof(double))
        if not length or (face.factor or face.couple) and follows_noise(s, face, energy, length):
            break
        for i in range(face.k):
            face.step[i] += length * face.direction[i]
            face.slope[i] -= length * face.product[i]
            crossings += not face.least_step[i] <= face.step[i] <= face.most_step[i]
        decrease, face.crossings = length * energy / 2, crossings
        best = max(best, decrease)
        s.n_iter += 1
        tally(s.host, CG_STEPS, 1)
        if decrease <= max(threshold, (FADED if crossings else share) * best,
                           forcing(s, best) if threshold else 0):
            break
        if 4 * crossings > face.k:
            break
    face.step_curvature = (simd.dot(face.step, face.start_slope, face.k)
                           - simd.dot(face.step, face.slope, face.k))
    return decrease


cdef Face* open_face(Solver* s, const int* columns, Py_ssize_t k, bint is_known) except NULL nogil:
    """`is_known` says that these columns' correlations are up to date."""
    cdef Face* face = s.face
    cdef Py_ssize_t i
    cdef const Coordinate* c
    cdef double low, high, noise = correlation_noise(s, s.residual.ops.square(s.residual) / 2)
    reserve(s.pool, &face.room, 11 * k * sizeof(double))
    cdef double* at = face.room
    face[0] = Face(k=k, columns=columns, couple=NULL, precondition=precondition, factor=NULL,
                   l2=at, scaling=at + k, least_step=at + 2 * k, most_step=at + 3 * k,
                   slope=at + 4 * k, start_slope=at + 5 * k, step=at + 6 * k, direction=at + 7 * k,
                   product=at + 8 * k, noise=at + 9 * k, correlation=at + 10 * k,
                   room=at, is_followed=False, step_curvature=0, crossings=0)
    if not is_known:
        s.residual.ops.dots(s.residual, face.columns, k, face.correlation)
    # Past n columns, most eigenvalues are the L2 term's alone: scaling by it makes them one.
    # Sparse columns overlap little, so there the diagonal does better still.
    cdef bint by_l2 = (k > 2 * s.design.weighting.count * s.design.n_vectors
                       and not is_sparse(s.design))
    for i in range(k):
        c = coordinate_of(s, face.columns[i])
        if is_known:
            face.correlation[i] = s.correlation[c - s.coordinates]
        face.l2[i] = s.l2_level * c.l2
        face.scaling[i] = 1 / (face.l2[i] if by_l2 and face.l2[i] else face.l2[i] + c.square)
        low, high = smooth_range(c, c.w > 0, s.l1_level)
        face.least_step[i], face.most_step[i] = low - c.w, high - c.w
        face.slope[i] = face.correlation[i] - (face.l2[i] * c.w
                                               + (s.l1_level if c.w > 0 else -s.l1_level) * c.l1)
        face.noise[i] = noise * c.norm
        face.step[i] = face.direction[i] = 0
    return face


cdef inline bint is_level(const Face* face) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(face.k):
        if fabs(face.slope[i]) > face.noise[i]:
            return False
    return True


cdef bint follows_noise(const Solver* s, const Face* face, double slope,
                        double length) noexcept nogil:
    """Whether a step goes far on a slope that is only rounding.

    A preconditioner magnifies that along a dependence among the columns.
    """
    cdef double square = 0
    cdef Py_ssize_t i
    for i in range(face.k):
        square += (face.noise[i] * face.direction[i]) ** 2
    return slope <= sqrt(square) and length * sqrt(square) > s.certificate.rounding


cdef void precondition(Solver* s, Face* face) noexcept nogil:
    """face.product = solve(preconditioner, face.slope)"""
    cdef Py_ssize_t i
    for i in range(face.k):
        face.product[i] = face.slope[i] * (1 if face.factor else face.scaling[i])
    if face.factor:
        simd.forward(face.factor.triangle, face.k, &face.product, 1)
        simd.backward(face.factor.triangle, face.k, face.product)


cdef bint has_whole_classes(const Solver* s) noexcept nogil:
    """Whether the loss ignores a step common to a column's K coefficients, which are all here."""
    cdef Py_ssize_t i, K = s.design.n_vectors
    if not (s.options.loss and s.options.loss.ignores_common) or s.size % K:
        return False
    for i in range(s.size // K):
        if s.columns[i * K] % K or s.columns[i * K + K - 1] != s.columns[i * K] + K - 1:
            return False
    return True


cdef void precondition_classes(Solver* s, Face* face) noexcept nogil:
    """By the diagonal, within the steps that sum to 0 over a column's classes.

    A common step meets the L2 term alone, and to mix it with the others would slow them all.
    """
    cdef Py_ssize_t i, K = s.design.n_vectors, first = 0
    cdef double along, total, common
    cdef const double* slope = face.slope
    cdef const double* scaling = face.scaling
    cdef double* product = face.product
    while first < face.k:
        along = total = common = 0
        for i in range(first, first + K):
            along += slope[i] * scaling[i]
            total += scaling[i]
            common += slope[i]
        along /= total
        common = common / (K * face.l2[first] + DEPENDENT / total) if face.l2[first] else 0
        for i in range(first, first + K):
            product[i] = (slope[i] - along) * scaling[i] + common
        first += K


cdef double apply_hessian(Solver* s, Face* face, const double* v) except? -1 nogil:
    """face.product = H @ v; return v @ H @ v"""
    cdef Py_ssize_t i
    if face.factor and centres_implicitly(s):  # only `polish` has one
        multiply_recentred(s, face, v)
    elif face.is_followed:
        multiply_in_blank(s.residual, face.columns, face.k, v, face.product)
    else:
        multiply(s.residual, face.columns, face.k, v, face.product)
    for i in range(face.k):
        face.product[i] = face.l2[i] * v[i] - face.product[i]
    if face.couple:
        face.couple(s, face, v)
    return simd.dot(v, face.product, face.k)


cdef int multiply_recentred(Solver* s, Face* face, const double* v) except -1 nogil:
    cdef Residual r = s.residual[0]
    r.values, r.scalar = r.blank, 0
    r.ops.subtract(&r, face.columns, face.k, v)
    recentre(s, &r)
    r.ops.dots(&r, face.columns, face.k, face.product)
    memset(r.blank, 0, r.size * sizeof(double))
    return 0


cdef int step_within_face(Solver* s, Face* face) except -1 nogil:
    if face.crossings:
        projected_search(s, face)
    return move_on_face(s, face)


cdef int projected_search(Solver* s, Face* face) except -1 nogil:
    """Shorten face.step until, clipped to the signs and bounds, it lowers the objective."""
    cdef double* clipped = face.direction
    cdef double length = 1, gain, curvature
    cdef Py_ssize_t i
    for _ in range(MOST_HALVINGS):
        for i in range(face.k):
            clipped[i] = min(max(length * face.step[i], face.least_step[i]), face.most_step[i])
        gain = simd.dot(clipped, face.start_slope, face.k)
        if gain > 0:
            curvature = apply_hessian(s, face, clipped)
            if curvature / 2 < 0.9 * gain:
                face.step = clipped
                return 0
        length /= 2
    face.k = 0
    return 0


cdef int move_on_face(Solver* s, const Face* face) except -1 nogil:
    cdef Py_ssize_t i
    cdef Coordinate* c
    cdef double low, high
    s.inferred.error = -1
    for i in range(face.k):
        c = coordinate_of(s, face.columns[i])
        low, high = smooth_range(c, c.w > 0, s.l1_level)
        c.w = min(max(c.w + face.step[i], low), high)
    return s.residual.ops.subtract(s.residual, face.columns, face.k, face.step)

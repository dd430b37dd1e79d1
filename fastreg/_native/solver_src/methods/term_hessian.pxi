"""The Newton system of a penalty that describes its terms, on the coefficients that are free.

With û a term's direction, q adds stiffness·(I - û ûᵀ) - bend·û ûᵀ to the Hessian, which may leave
it indefinite. The loss's part comes from the Gram matrix that a factor keeps, or else from X.
"""

cdef enum:
    TERM_SYSTEM = 128  # the factor's flag


# A term's free coefficients.
cdef struct TermSpan:
    Term term
    Py_ssize_t start, stop
    double stiffness


cdef struct TermNewton:
    System system
    int epoch  # of the Hessian in the factor
    bint by_factor, is_bent  # the latter: the factor has the bend in it
    double wasted  # on steps that a new factor would have saved
    double regret  # work on X that a factor would have saved
    double steps, steps_now  # of conjugate gradients, that a round without a factor takes

    # By place in the working set, during one round.
    int* row  # in the factor
    double* taken  # kept apart from w, which may be too large to register it

    # The coefficients that may move in this round.
    Py_ssize_t k
    int* columns
    TermSpan* spans
    Py_ssize_t n_spans
    bint has_groups
    double* slope
    double* tolerance
    double* diagonal  # of the penalty's Hessian, with the damping that keeps steps finite
    double* radial  # û in terms of w
    double* scaling  # the inverse of the whole Hessian's diagonal
    double* step
    double* image  # the loss's Hessian times the step
    double* rest
    double* direction
    double* product
    double* turned  # the image of the direction
    double* given  # these two are in the factor's order
    double* found


cdef int open_term_newton(Solver* s, TermNewton* n) except -1 nogil:
    cdef Py_ssize_t size = round_up(s.size + 1, 8)
    reserve(s.pool, &n.row, 2 * size * sizeof(int))
    reserve(s.pool, &n.spans, size * sizeof(TermSpan))
    reserve(s.pool, &n.taken, 14 * size * sizeof(double))
    cdef double* at = <double*> memset(n.taken, 0, size * sizeof(double))
    n.columns, n.slope, n.tolerance = n.row + size, at + size, at + 2 * size
    n.diagonal, n.radial, n.scaling = at + 3 * size, at + 4 * size, at + 5 * size
    n.step, n.image, n.rest = at + 6 * size, at + 7 * size, at + 8 * size
    n.direction, n.product = at + 9 * size, at + 10 * size
    n.turned, n.given, n.found = at + 11 * size, at + 12 * size, at + 13 * size
    return 0


cdef inline bint is_free(const Solver* s, Py_ssize_t i, const Term* term) noexcept nogil:
    """Whether the objective is differentiable in this coefficient."""
    cdef const Coordinate* c = s.coordinates + i
    if not term.is_lone:
        return c.w != 0 or term.norm > 0 and not term.kink
    return (c.w != 0 or not s.l1[term.column]) and c.lower < c.w < c.upper and c.norm != 0


cdef inline void note_rows(const Solver* s, TermNewton* n) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(n.system.factor.size):
        n.row[s.position[n.system.factor.columns[row]]] = row


cdef int keep_only_listed(Solver* s, TermNewton* n) except -1 nogil:
    """Take out of the factor the columns that may no longer move."""
    cdef Factor* factor = &n.system.factor
    cdef Py_ssize_t i, row
    memset(n.given, 0, factor.size * sizeof(double))
    for i in range(n.k):
        if coordinate_of(s, n.columns[i]).factored & TERM_SYSTEM:
            n.given[n.row[s.position[n.columns[i]]]] = 1
    for row in range(factor.size - 1, -1, -1):
        if not n.given[row]:
            remove(s, &n.system, row, NULL)
            spend(s.host, factor.size * <double> factor.size)
    note_rows(s, n)
    return 0


cdef int loss_times(Solver* s, TermNewton* n, const double* v, double* out) except -1 nogil:
    cdef const Factor* factor = &n.system.factor
    cdef const double* entries
    cdef Py_ssize_t i
    if not n.by_factor:
        multiply(s.residual, n.columns, n.k, v, out)
        rescale(out, -1, n.k, out)
        return 0
    for i in range(n.k):
        n.given[n.row[s.position[n.columns[i]]]] = v[i]
    for i in range(n.k):
        entries = factor.gram + packed_row(i)
        n.found[i] = simd.dot(entries, n.given, i + 1)
        add_multiple(entries, n.given[i], i, n.found)
    for i in range(n.k):
        out[i] = n.found[n.row[s.position[n.columns[i]]]]
    return spend(s.host, n.k * <double> n.k)


cdef void add_penalty_times(const TermNewton* n, const double* v, double* out) noexcept nogil:
    cdef const TermSpan* span
    cdef Py_ssize_t b, i
    cdef double along
    for b in range(n.n_spans):
        span, along = n.spans + b, 0
        for i in range(span.start, span.stop):
            along += n.radial[i] * v[i]
        along *= span.stiffness + span.term.bend
        for i in range(span.start, span.stop):
            out[i] += n.diagonal[i] * v[i] - along * n.radial[i]


cdef void precondition_terms(const Solver* s, TermNewton* n, const double* v,
                             double* out) noexcept nogil:
    """By the factor; or by the diagonal less each radial term, as Sherman and Morrison would."""
    cdef const TermSpan* span
    cdef Py_ssize_t b, i
    cdef double along, rest, scale
    if n.by_factor:
        for i in range(n.k):
            n.given[n.row[s.position[n.columns[i]]]] = v[i]
        simd.forward(n.system.factor.triangle, n.k, &n.given, 1)
        simd.backward(n.system.factor.triangle, n.k, n.given)
        for i in range(n.k):
            out[i] = n.given[n.row[s.position[n.columns[i]]]]
        return
    multiply_each(v, n.scaling, n.k, out)
    for b in range(n.n_spans):
        span, along, rest = n.spans + b, 0, DAMPING
        for i in range(span.start, span.stop if span.stiffness else 0):
            scale = s.l1[n.columns[i]]
            along += n.radial[i] * out[i]
            rest += (n.radial[i] / scale) ** 2 * (1 - span.stiffness * scale * scale * n.scaling[i])
        along *= span.stiffness / max(rest, DAMPING)
        for i in range(span.start, span.stop if span.stiffness else 0):
            out[i] += along * n.radial[i] * n.scaling[i]


cdef int refactor_terms(Solver* s, TermNewton* n, bint with_bend) except -1 nogil:
    """Factor the present Hessian; without the bend if it is not positive definite with it."""
    cdef Factor* factor = &n.system.factor
    cdef const TermSpan* span
    cdef Py_ssize_t b, i, j, row, other
    cdef double radial
    copy_rows(factor.triangle, factor.gram, 0, n.k)
    for row in range(n.k):
        factor.rows[row] = factor.triangle + packed_row(row)
    n.is_bent, n.wasted = False, 0
    for b in range(n.n_spans):
        span = n.spans + b
        radial = span.stiffness + span.term.bend * with_bend
        n.is_bent |= with_bend and span.term.bend > 0
        for i in range(span.start, span.stop):
            row = n.row[s.position[n.columns[i]]]
            factor.rows[row][row] += n.diagonal[i]
            factor.shifts[row] = (damping(s, coordinate_of(s, n.columns[i]))
                                  + DAMPING * n.diagonal[i])
            for j in range(span.start, i + 1):
                other = n.row[s.position[n.columns[j]]]
                factor.rows[max(row, other)][min(row, other)] -= radial * n.radial[i] * n.radial[j]
    tally(s.host, REFACTORISATIONS, 1)
    eliminate(factor, s.products, 0, n.k)
    return refactor_terms(s, n, False) if has_broken_down(n, 0) else 0


cdef bint has_broken_down(const TermNewton* n, Py_ssize_t first) noexcept nogil:
    """Whether the bend has left one of these rows of the factor no more than its shift."""
    cdef const Factor* factor = &n.system.factor
    cdef Py_ssize_t row
    for row in range(first, factor.size if n.is_bent else 0):
        if not 2 * factor.shifts[row] * factor.triangle[packed_row(row) + row] ** 2 < 1:
            return True
    return False


cdef inline bint is_within_tolerance(const TermNewton* n, const double* slope) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n.k):
        if fabs(slope[i]) > n.tolerance[i]:
            return False
    return True


cdef bint leaves_piece(const Solver* s, const TermNewton* n) noexcept nogil:
    """Whether the step takes a lone coefficient past a kink or a knot, where its Hessian ends."""
    cdef Term term
    cdef Py_ssize_t i
    cdef double w
    for i in range(0 if is_frozen(s) else n.k):
        term, w = n.spans[i].term, coordinate_of(s, n.columns[i]).w
        if s.l1[term.column]:
            term.norm, term.bend = term.norm + copysign(s.l1[term.column], w) * n.step[i], 0
            if term.norm < 0:
                return True
            s.penalty.describe(s, &term)
            if term.bend != n.spans[i].term.bend:
                return True
    return False


cdef int solve_terms(Solver* s, TermNewton* n, double share) except -1 nogil:
    """Find the step and its image by conjugate gradients, until `share` of the energy is left.

    A direction in which the objective curves down is itself the step (Steihaug 1983).
    """
    cdef Py_ssize_t i, steps = 0, k = n.k
    cdef double energy, first = 0, earlier = 0, carry, convex, curvature, length
    cdef double* image = n.turned
    cdef bint has_looked = n.has_groups
    memcpy(n.rest, n.slope, k * sizeof(double))
    for i in range(k):
        n.step[i] = n.image[i] = n.direction[i] = 0
    while steps < MOST_CG_STEPS and not is_within_tolerance(n, n.rest):
        precondition_terms(s, n, n.rest, n.product)
        energy = simd.dot(n.rest, n.product, k)
        if not energy > share * first:
            break
        if energy < FADED * first and not has_looked:
            has_looked = True
            if leaves_piece(s, n):
                break
        carry, earlier, first = energy / earlier if earlier else 0, energy, first or energy
        for i in range(k):
            n.direction[i] = n.product[i] + carry * n.direction[i]
        loss_times(s, n, n.direction, image)
        memcpy(n.product, image, k * sizeof(double))
        add_penalty_times(n, n.direction, n.product)
        curvature, steps = simd.dot(n.direction, n.product, k), steps + 1
        if not curvature > 0:
            convex = max(simd.dot(n.direction, image, k), -curvature)
            length = energy / convex if convex > 0 else 1
            rescale(n.direction, length, k, n.step)
            rescale(image, length, k, n.image)
            break
        length = energy / curvature
        add_multiple(n.direction, length, k, n.step)
        add_multiple(image, length, k, n.image)
        add_multiple(n.product, -length, k, n.rest)
    tally(s.host, CG_STEPS, steps)
    if n.by_factor:
        n.wasted += max(steps - 2, 0) * factor_step_cost(k)
    n.steps_now += steps
    return 0


cdef inline double factor_step_cost(double k) noexcept nogil:
    return 2 * k * k

"""Truncated Newton steps on the active groups, where the objective is smooth (Nash 2000).

With û a group's direction, the norm adds (l1_level / ‖u‖)(I - û ûᵀ) to the Hessian: a diagonal,
less a radial term of rank one. Conjugate gradients solve for the step, preconditioned by each
group's own block, or by the inverse of an earlier Hessian on the whole support.

For K targets under squared error, that Hessian is A ⊗ I - U Uᵀ, where A is the Gram matrix plus the
diagonal, and U has a column for each group. Woodbury's identity then needs only the inverses of A
and of I - Uᵀ(A⁻¹ ⊗ I)U, whatever K is.
"""

cdef enum:
    MOST_GROUP_STEPS = 12  # in one round


# The inverse of the Hessian on the active groups, as of some earlier step.
cdef struct Inverse:
    Products products
    Py_ssize_t n_groups
    int* owners  # each column's group
    double* matrix
    double** rows
    double* radial  # and scratch
    double* schur
    bint is_usable
    double wasted  # on steps that a new one would have saved


cdef struct GroupNewton:
    Block* blocks  # of the present face,
    Py_ssize_t n_blocks
    double* radial  # and its radial terms
    Inverse inverse
    bint uses_inverse
    double steps, steps_now  # of conjugate gradients, that its rounds take for one alpha


cdef Face* open_group_face(Solver* s) except NULL nogil:
    """The face of the active groups, and of the lone coefficients that are free to move."""
    cdef GroupNewton* g = s.group_newton
    cdef int* columns = no_entries(s).columns
    cdef Py_ssize_t i, at, start = 0, k = 0
    cdef const Coordinate* c
    cdef double stiffness
    cdef Block block
    reserve(s.pool, &g.blocks, s.size * sizeof(Block))
    cdef Block* blocks = g.blocks
    g.n_blocks = 0
    while start < s.size:
        block = block_at(s, start)
        if block.norm > 0 if block.coordinates.is_grouped else is_smooth(block.coordinates,
                                                                         s.l1_level):
            if block.coordinates.is_grouped:
                diagonalise(s, &block)
            blocks[g.n_blocks] = block
            memcpy(columns + k, s.columns + start, block.size * sizeof(int))
            g.n_blocks, k = g.n_blocks + 1, k + block.size
        start += block.size
    cdef Face* face = open_face(s, columns, k, False)
    reserve(s.pool, &g.radial, k * sizeof(double))
    face.precondition, face.couple, at = precondition_groups, subtract_radial, 0
    for start in range(g.n_blocks):
        block = blocks[start]
        for i in range(block.size):
            c, g.radial[at] = block.coordinates + i, 0
            if c.is_grouped:
                stiffness = s.l1_level / block.norm
                g.radial[at] = sqrt(stiffness) * c.l1 * (c.l1 * c.w / block.norm)
                face.l2[at] += stiffness * c.l1 * c.l1
                face.slope[at] = face.correlation[at] - face.l2[at] * c.w
            at += 1
    return face


cdef void subtract_radial(Solver* s, Face* face, const double* v) noexcept nogil:
    """face.product -= U @ U.T @ v"""
    cdef GroupNewton* g = s.group_newton
    cdef Py_ssize_t b, i, size, at = 0
    cdef double along
    for b in range(g.n_blocks):
        size, along = g.blocks[b].size, 0
        for i in range(at, at + size):
            along += g.radial[i] * v[i]
        for i in range(at, at + size):
            face.product[i] -= along * g.radial[i]
        at += size


cdef void precondition_groups(Solver* s, Face* face) noexcept nogil:
    """By the support's inverse, where it is in use and has the group; otherwise by the group's."""
    cdef GroupNewton* g = s.group_newton
    cdef const Block* block
    cdef Py_ssize_t b, i, at = 0
    cdef bint by_inverse = g.uses_inverse and g.inverse.products.size
    if by_inverse:
        apply_inverse(s, face)
    for b in range(g.n_blocks):
        block = g.blocks + b
        if not by_inverse or g.inverse.products.places[face.columns[at]] < 0:
            if block.coordinates.is_grouped:
                solve_block(s, block, face.slope + at, face.product + at)
            for i in range(at, at + (0 if block.coordinates.is_grouped else block.size)):
                face.product[i] = face.slope[i] * face.scaling[i]
        at += block.size


cdef int invert_hessian(Solver* s, const Face* face) except -1 nogil:
    cdef GroupNewton* g = s.group_newton
    cdef Inverse* m = &g.inverse
    cdef Py_ssize_t a, b, i, first, width, at = 0, K = s.hessian.copies, k = face.k // K
    cdef double* row
    update_products(s, &m.products, face.columns, k)
    reserve(s.pool, &m.rows, k * sizeof(double*))
    reserve(s.pool, &m.matrix, k * k * sizeof(double))
    reserve(s.pool, &m.radial, 3 * face.k * sizeof(double))
    reserve(s.pool, &m.owners, k * sizeof(int))
    for b in range(g.n_blocks):
        first, width = m.products.places[face.columns[at]], g.blocks[b].size // K
        memcpy(m.radial + first * K, g.radial + at, width * K * sizeof(double))
        for a in range(first, first + width):
            row = m.rows[a] = m.matrix + a * k
            memcpy(row, m.products.gram + packed_row(a), (a + 1) * sizeof(double))
            row[a] += face.l2[at] + DAMPING * (row[a] + face.l2[at]) + damping(
                s, coordinate_of(s, face.columns[at]))
            for i in range(first, a + 1 if K == 1 else 0):
                row[i] -= m.radial[a] * m.radial[i]
            m.owners[a], at = b, at + K
    m.n_groups, m.wasted = g.n_blocks if K > 1 else 0, 0
    m.is_usable = invert(m.matrix, k) and invert_schur(s)
    tally(s.host, REFACTORISATIONS, 1)
    s.hessian.upkeep = max(s.hessian.upkeep, inverse_cost(s, k, 0))
    return spend(s.host, inverse_cost(s, k, k))


cdef int invert_schur(Solver* s) except -1 nogil:
    cdef Inverse* m = &s.group_newton.inverse
    cdef Py_ssize_t a, n = m.n_groups
    if not n:
        return True
    reserve(s.pool, &m.schur, n * (n + 2) * sizeof(double))
    memset(m.schur, 0, n * n * sizeof(double))
    contract(s, &m.products, m.rows, m.radial, m.owners, m.schur, n)
    rescale(m.schur, -1, n * n, m.schur)
    for a in range(n):
        m.schur[a * n + a] += 1 + DEPENDENT
    return invert(m.schur, n)


cdef void apply_inverse(Solver* s, Face* face) noexcept nogil:
    """Solve on the face's columns that the inverse has; those that have left count as zeros."""
    cdef Inverse* m = &s.group_newton.inverse
    cdef Py_ssize_t a, v, place, K = s.hessian.copies, k = m.products.size, n = m.n_groups
    cdef double* given = m.radial + k * K  # (K, k)
    cdef double* solved = m.radial + 2 * k * K  # (k, K)
    memset(given, 0, 2 * k * K * sizeof(double))
    for a in range(face.k // K):
        place = m.products.places[face.columns[a * K]]
        for v in range(K if place >= 0 else 0):
            given[v * k + place] = face.slope[a * K + v]
    simd.products(<const double**> m.rows, k, given, k, K, k, solved)
    cdef double* along = m.schur + n * n
    if n:
        memset(along, 0, n * sizeof(double))
        for a in range(k):
            along[m.owners[a]] += simd.dot(m.radial + a * K, solved + a * K, K)
        for a in range(n):
            along[n + a] = simd.dot(m.schur + a * n, along, n)
        for a in range(k):
            for v in range(K):
                given[v * k + a] = m.radial[a * K + v] * along[n + m.owners[a]]
        simd.products(<const double**> m.rows, k, given, k, K, k, solved)
    for a in range(face.k // K):
        place = m.products.places[face.columns[a * K]]
        if place >= 0:
            memcpy(face.product + a * K, solved + place * K, K * sizeof(double))


cdef double first_crossing(const Solver* s, const Face* face, double length,
                           double* clipped) noexcept nogil:
    """Write the step at this length, in which a group that would pass 0 stops there.

    Return the least length at which any group, or any lone coefficient's kink or bound, is met.
    """
    cdef const Block* block
    cdef const Coordinate* c
    cdef Py_ssize_t b, i, at = 0
    cdef double along, limit, first = INFINITY
    for b in range(s.group_newton.n_blocks):
        block = s.group_newton.blocks + b
        c, along = block.coordinates, 0
        if c.is_grouped:
            for i in range(block.size):
                along -= c[i].l1 * c[i].w / block.norm * (c[i].l1 * face.step[at + i])
            limit = block.norm / along if along > 0 else INFINITY
            for i in range(block.size):
                clipped[at + i] = length * face.step[at + i] if length < limit else -c[i].w
            first = min(first, limit)
        for i in range(at, at + (0 if c.is_grouped else block.size)):
            along = face.most_step[i] if face.step[i] > 0 else face.least_step[i]
            limit = along / face.step[i] if face.step[i] else INFINITY
            clipped[i] = length * face.step[i] if length < limit else along
            first = min(first, limit)
        at += block.size
    return first


cdef double penalty_change(const Solver* s, const double* step) noexcept nogil:
    """Without the cancellation of a difference of penalties."""
    cdef const Block* block
    cdef const Coordinate* c
    cdef Py_ssize_t b, i
    cdef double growth, square, total = 0
    for b in range(s.group_newton.n_blocks):
        block = s.group_newton.blocks + b
        c, growth, square = block.coordinates, 0, 0
        for i in range(block.size):
            growth += c[i].l1 * step[i] * (c[i].l1 * (2 * c[i].w + step[i]))
            square += (c[i].l1 * (c[i].w + step[i])) ** 2
        if growth:
            total += growth * (s.l1_level / (sqrt(square) + block.norm) + block.ridge / 2)
        step += block.size
    return total


cdef double search_groups(Solver* s, Face* face, bint* is_full) except -1 nogil:
    """Take as much of the step as lowers the objective. Return by how much."""
    cdef double* clipped = face.direction
    cdef double length = 1, first, curvature, gain
    cdef Py_ssize_t i
    # The Hessian times the step is what it took off the slope, so the loss's part is known.
    for i in range(face.k):
        face.product[i] = face.l2[i] * face.step[i]
    subtract_radial(s, face, face.step)
    cdef double full = face.step_curvature - simd.dot(face.product, face.step, face.k)
    for _ in range(MOST_HALVINGS):
        first, curvature = first_crossing(s, face, length, clipped), full * length * length
        if first <= length:
            multiply(s.residual, face.columns, face.k, clipped, face.product)
            curvature = -simd.dot(clipped, face.product, face.k)
        gain = (simd.dot(face.correlation, clipped, face.k) - max(curvature, 0) / 2
                - penalty_change(s, clipped))
        if gain > 0:
            face.step, is_full[0] = clipped, length == 1 < first
            move_on_face(s, face)
            return gain
        length = max(first, length / 4) if first < length else length / 2
    is_full[0] = True
    return 0


cdef double group_conjugate_gradients(Solver* s, double threshold, Py_ssize_t most_steps,
                                      double decrease) except -1 nogil:
    cdef bint is_full
    s.group_newton.uses_inverse = False
    cdef Face* face = open_group_face(s) if most_steps > 0 else NULL
    if not (face and face.k):
        return decrease
    decrease = solve_face(s, face, threshold, GROUP_FORCING, most_steps, decrease)
    search_groups(s, face, &is_full)
    return decrease


cdef Sweeper by_blocks = Sweeper(sweep=sweep_groups, accelerate=group_conjugate_gradients)


cdef int block_round(Solver* s, const Round* round) except -1 nogil:
    mark_idle(s, round)
    return descent_round(s, &by_blocks, round)


cdef Method block_descent = Method(
    applies=has_blocks, take_round=block_round, is_newton=False, cost=NULL, start=NULL, learn=NULL)


cdef int group_newton_round(Solver* s, const Round* round) except -1 nogil:
    """A sweep lets groups enter and leave, and Newton steps then solve on those that are in."""
    cdef GroupNewton* g = s.group_newton
    cdef Inverse* m = &g.inverse
    cdef Face* face
    cdef bint is_full = False
    cdef double gain, k, decrease = 0, threshold = min(s.effort.threshold, round.target_gap)
    cdef Py_ssize_t before, K = s.hessian.copies
    # A large group that enters in the sweep was not in the cost that chose this round.
    cdef double foreseen = 2 * expected_support(s) / K + EXACT_SUPPORT
    mark_idle(s, round)
    move_to_guess(s, round.guess)
    sweep(s, &by_blocks, s.datafit.begin_sweeps(s))
    s.datafit.end_sweeps(s)
    for _ in range(MOST_GROUP_STEPS):
        face = open_group_face(s) if steps_left(s) > 0 else NULL
        if not (face and face.k):
            break
        k = face.k // K
        if k <= MAX_GROUP_FACTOR and (m.products.epoch != s.hessian.epoch and k <= foreseen
                                      or m.wasted >= inverse_cost(s, k, min(m.products.size, k))):
            invert_hessian(s, face)
        g.uses_inverse, before = m.is_usable and m.products.epoch == s.hessian.epoch, s.n_iter
        decrease = solve_face(s, face, threshold, GROUP_FORCING, steps_left(s), 0)
        m.wasted += max(s.n_iter - before - 2, 0.25) * group_step_cost(s, k)
        g.steps_now += s.n_iter - before + NEWTON_STEP_OVERHEAD
        tally(s.host, NEWTON_STEPS, 1)
        gain = search_groups(s, face, &is_full)
        if is_full and (gain * GROUP_FORCING <= threshold or not s.hessian.is_constant):
            break
    certify(s)
    adapt_threshold(s, decrease, round.target_gap)
    return 0


cdef inline double group_step_cost(const Solver* s, double k) noexcept nogil:
    cdef double K = s.hessian.copies
    return 2 * k * K * s.residual.column_cost + k * k * (3 if K > 1 else 1) * max(K / 2, 1)


cdef double inverse_cost(const Solver* s, double k, double held) noexcept nogil:
    cdef double K = s.hessian.copies
    return (s.products.cross_cost * K * (k * k - held * held) / 2
            + (k * k * k / GROUP_FACTOR_SPEED + INVERSE_OVERHEAD * k * k) * (2 if K > 1 else 1))


cdef double group_newton_cost(const Solver* s, bint with_factoring) noexcept nogil:
    """Inverses are renewed so that they cost about as much as the steps."""
    cdef double support = expected_support(s), k = support / s.hessian.copies
    cdef double steps = s.group_newton.steps * group_step_cost(s, k)
    if k > MAX_GROUP_FACTOR:
        return INFINITY
    if with_factoring and not s.effort.newton_took_over:
        return in_sweeps(s, steps + inverse_cost(s, k, 0), support)
    return in_sweeps(s, steps + min(steps, inverse_cost(s, k, k * s.hessian.is_constant)), support)


cdef bint group_newton_applies(const Solver* s) noexcept nogil:
    return has_blocks(s) and is_on(NEWTON)


cdef void start_group_newton(Solver* s) noexcept nogil:
    cdef GroupNewton* g = s.group_newton
    g.inverse.products.epoch, g.steps, g.steps_now = -1, FIRST_GROUP_STEPS, 0


cdef bint learn_group_newton(Solver* s) noexcept nogil:
    cdef GroupNewton* g = s.group_newton
    if g.steps_now:
        g.steps, g.steps_now = (g.steps + g.steps_now) / 2, 0
    return False


cdef Method group_newton = Method(
    applies=group_newton_applies, take_round=group_newton_round, is_newton=True,
    cost=group_newton_cost, start=start_group_newton, learn=learn_group_newton)

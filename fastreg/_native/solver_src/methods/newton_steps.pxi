"""The steps of an active-set method (Osborne, Presnell and Turlach 2000).

With the support and its signs fixed, the solution is one Newton step away.

The factor's diagonal may be larger than the problem's. A step on it still goes downhill, and what
it leaves undone is known without reading X, so further solves make up the difference. That one
idea covers two cases. An L2 term may keep the factor of an earlier, larger alpha. And a trace of
damping keeps the factor regular: where a column depends on the support, the step runs along the
null direction until some coefficient reaches zero, and the two change places.
"""

cdef enum:
    MOST_REFINEMENTS = 16


# A row of the system during one round.
cdef struct Row:
    Coordinate* coordinate
    bint upwards
    double low, high
    double taken  # kept apart from w, which may be too large to register it
    double undone  # the slope that the enlarged diagonal has left


cdef struct ActiveSet:
    Py_ssize_t admissions  # how many columns a round may bring in
    double* room


cdef int polish(Solver* s, System* system) except -1 nogil:
    """Gain what damping hides among nearly dependent columns. Return whether that was tried."""
    if s.residual == &s.by_gram or not is_on(CONJUGATE):  # the Gram form hides as much
        return False
    cdef double least_gain = 1e-4 * DBL_EPSILON * s.residual.ops.square(s.residual)
    drop_fixed(s, system)
    if centres_implicitly(s):
        recentre(s, s.residual)
    cdef Py_ssize_t n_iter = s.n_iter
    conjugate_gradients(s, &system.factor, least_gain, 2 * system.factor.size, 0)
    s.n_iter = n_iter  # like a refinement, it is part of the Newton step
    return True


cdef inline double shift(const Solver* s, const Coordinate* c) noexcept nogil:
    return s.l2_level * c.l2 + damping(s, c)


cdef inline void remove(Solver* s, System* system, Py_ssize_t row, double* carried) noexcept nogil:
    coordinate_of(s, system.factor.columns[row]).factored &= ~system.flag
    tally(s.host, FACTOR_UPDATES, 1)
    s.support.quiet_steps = -1
    drop(&system.factor, row, carried)


cdef int drop_fixed(Solver* s, System* system) except -1 nogil:
    """Remove the coefficients that some other step has left at zero or at a bound."""
    cdef Factor* factor = &system.factor
    cdef Entries fixed = no_entries(s)  # rows of the factor
    cdef Py_ssize_t row
    for row in range(factor.size):
        push(&fixed, row, 0, not is_smooth(coordinate_of(s, factor.columns[row]), s.l1_level))
    if fixed.count > 8 + factor.size // 4:
        clear(s, system)
        return 0
    for row in range(fixed.count - 1, -1, -1):
        remove(s, system, fixed.columns[row], NULL)
        spend(s.host, factor.size * <double> factor.size)
    return 0


cdef int append_smooth(Solver* s, System* system, bint only_unpenalised) except -1 nogil:
    """Add the coefficients that are free to move, if there is room for them."""
    cdef Entries free = no_entries(s)
    cdef Py_ssize_t i
    cdef const Coordinate* c
    for i in range(s.size):
        c = s.coordinates + i
        if (not c.factored & system.flag and is_smooth(c, s.l1_level) and c.norm
                and (not only_unpenalised or is_unpenalised(s, c))):
            push(&free, s.columns[i], 0, True)
    return append(s, system, free) if system.factor.size + free.count <= MAX_FACTOR else 0


cdef int append(Solver* s, System* system, Entries listed) except -1 nogil:
    cdef Factor* factor = &system.factor
    cdef Coordinate* c
    cdef Py_ssize_t i, count = listed.count
    if not count:
        return 0
    if not factor.size:
        system.l2_level, system.extra_solves = 0, 0
    system.l2_level, s.support.quiet_steps = max(system.l2_level, s.l2_level), -1
    make_room(factor, s.products, factor.size + count)
    for i in range(count):
        c = coordinate_of(s, listed.columns[i])
        c.factored |= system.flag
        factor.columns[factor.size + i] = listed.columns[i]
        factor.shifts[factor.size + i] = shift(s, c)
    return extend(factor, s.products, count)


cdef Py_ssize_t active_set_steps(Solver* s, System* system, Py_ssize_t most_steps,
                                 double target_gap) except -1 nogil:
    """Step to the minimum or to the first kink or bound, drop what met it, and repeat.

    Updates the residual, and returns the number of steps.
    """
    cdef Factor* factor = &system.factor
    cdef Py_ssize_t row, steps = 0, refinements = 0, k = factor.size
    cdef Entries moves = no_entries(s)  # at first, those of the columns that were dropped
    reserve(s.pool, &s.active_set.room, k * (sizeof(Row) + 2 * sizeof(double)))
    cdef double* half_solved = s.active_set.room
    cdef double* direction = half_solved + k
    cdef Row* rows = <Row*> (direction + k)
    cdef double length

    s.inferred.error = -1
    start_rows(s, factor, rows, half_solved)
    simd.forward(factor.triangle, k, &half_solved, 1)
    while steps < most_steps:
        steps += 1
        for row in range(factor.size):
            direction[row] = half_solved[row]
        simd.backward(factor.triangle, factor.size, direction)
        spend(s.host, factor.size * (factor.size + 20.0))
        length = longest_step(rows, direction, factor.size)
        if length < 1:
            step_and_drop(s, system, rows, direction, length, half_solved, &moves)
            continue
        if (take_full_step(s, factor, rows, direction, half_solved) <= target_gap / 4
                or refinements == MOST_REFINEMENTS):
            if system == &s.support and not s.hessian.is_constant:  # where X costs most to read
                infer_correlations(s, factor, rows, half_solved, moves)
            break
        simd.forward(factor.triangle, factor.size, &half_solved, 1)
        refinements += 1

    tally(s.host, NEWTON_STEPS, steps)
    system.extra_solves += refinements
    for row in range(factor.size):
        push(&moves, factor.columns[row], rows[row].taken, True)
    subtract(s.residual, moves)
    return steps


cdef void infer_correlations(Solver* s, const Factor* factor, const Row* rows,
                             const double* slopes, Entries dropped) noexcept nogil:
    """The optimality conditions give the factor's columns their correlations, without reading X."""
    cdef double travel = 0, size = 0
    cdef const Coordinate* c
    cdef Py_ssize_t row
    for row in range(dropped.count):
        travel += fabs(dropped.values[row]) * coordinate_of(s, dropped.columns[row]).norm
    for row in range(factor.size):
        c = rows[row].coordinate
        s.correlation[c - s.coordinates] = (
            slopes[row] + s.l2_level * c.l2 * c.w
            + (s.l1_level if rows[row].upwards else -s.l1_level) * c.l1)
        travel += fabs(rows[row].taken) * c.norm
        size += fabs(c.w) * c.norm
    note_inferred(s, travel, size, False)


cdef inline void start_rows(Solver* s, const Factor* factor, Row* rows,
                            double* slopes) noexcept nogil:
    cdef Py_ssize_t row, at
    cdef Coordinate* c
    cdef bint upwards
    for row in range(factor.size):
        at = s.position[factor.columns[row]]
        c = s.coordinates + at
        upwards = c.w > 0 if c.w else c.enters_upwards
        rows[row].coordinate, rows[row].taken, rows[row].undone = c, 0, 0
        rows[row].upwards = upwards
        rows[row].low, rows[row].high = smooth_range(c, upwards, s.l1_level)
        slopes[row] = (s.correlation[at] - s.l2_level * c.l2 * c.w
                       - (s.l1_level if upwards else -s.l1_level) * c.l1)


cdef inline double share_possible(const Row* row, double step) noexcept nogil:
    cdef double w = row.coordinate.w
    if row.low <= w + step <= row.high:
        return 1
    return ((row.high if step > 0 else row.low) - w) / step


cdef inline double longest_step(const Row* rows, const double* direction,
                                Py_ssize_t k) noexcept nogil:
    cdef double length = 1
    cdef Py_ssize_t row
    for row in range(k):
        length = min(length, share_possible(rows + row, direction[row]))
    return length


cdef inline void advance(const Solver* s, Row* row, double shift, double step) noexcept nogil:
    cdef Coordinate* c = row.coordinate
    c.w = min(max(c.w + step, row.low), row.high)
    row.taken += step
    row.undone += (shift - s.l2_level * c.l2) * step


cdef void step_and_drop(Solver* s, System* system, Row* rows, const double* direction,
                        double length, double* half_solved, Entries* dropped) noexcept nogil:
    """List what is dropped, with how far it went."""
    cdef Factor* factor = &system.factor
    cdef Py_ssize_t i
    cdef bint blocked
    cdef Row* row
    for i in range(factor.size):
        half_solved[i] *= 1 - length
    for i in range(factor.size - 1, -1, -1):
        row = rows + i
        blocked = share_possible(row, direction[i]) <= length
        advance(s, row, factor.shifts[i], length * direction[i])
        if blocked:
            row.coordinate.w = row.high if direction[i] > 0 else row.low
            push(dropped, factor.columns[i], row.taken, row.taken != 0)
            remove(s, system, i, half_solved)
            memmove(row, row + 1, (factor.size - i) * sizeof(Row))


cdef inline double take_full_step(Solver* s, const Factor* factor, Row* rows,
                                  const double* direction, double* slopes) noexcept nogil:
    """Write the slopes that remain, and return about what they add to the gap."""
    cdef double gap = 0, l2, slope
    cdef Py_ssize_t row
    cdef const Coordinate* c
    for row in range(factor.size):
        advance(s, rows + row, factor.shifts[row], direction[row])
        c, slope = rows[row].coordinate, rows[row].undone
        slopes[row], rows[row].undone = slope, 0
        l2 = s.l2_level * c.l2
        gap += slope / l2 * slope / 2 if l2 else fabs(slope * c.w)
    return gap

"""Check the columns outside the working set, reading as few of them as can be proved safe.

Each has a bound on |x·r|. When the residual moves from r₀ to r = c·r₀ + d, the bound becomes
|c|·bound + reach·‖d‖. Only a column whose bound crosses the penalty is looked at: first by the
storage's cheapest means, then exactly.
"""

from libc.math cimport INFINITY, fabs

from ._design cimport Residual
from ._host cimport spend
from ._kernels cimport simd
from ._levers cimport SKIPPING, is_on
from ._select cimport kth_largest
from ._state cimport Coordinate, admit, can_move, lower_bound, pull, upper_bound

# Looking further ahead than this, on a coarse grid, would admit most of the columns.
cdef double LONGEST_STEP = 0.85
# A column in the span of the unpenalised ones carries their rounding, which may dwarf its own.
cdef double NOISE_MARGIN = 64


cdef inline double ahead(double level, double next_level, double steps) noexcept nogil:
    """A column that pulls less is unlikely to enter next. At two steps this is the strong rule."""
    return level - steps * (level - max(next_level, LONGEST_STEP * level))


cdef void adapt_foresight(Solver* s, bint was_surprised) noexcept nogil:
    """Look further after a violator turned up outside, and less far while many columns idle."""
    cdef bint many_idle = s.size > 2 * s.certificate.support + 32
    cdef double change = (1.5 if was_surprised else 1) * (0.7 if many_idle else 1)
    s.experience.foresight = min(max(change * s.experience.foresight, 0.02), 8)


cdef int check(Solver* s, double level, double next_level, Py_ssize_t room,
               Check* result) except -1 nogil:
    """Admit the columns that violate optimality at an L1 level, or are likely to at the next.

    Reading a column costs more than keeping it, so the search goes half as deep as `prune`.
    If more than `room` might, take only the likeliest.
    """
    cdef double foresight = s.experience.foresight
    cdef Py_ssize_t i, admitted = 0
    cdef Py_ssize_t count = list_suspects(s, ahead(level, next_level, foresight / 2))
    cdef double strength, strong = ahead(level, next_level, foresight)
    cdef int j
    result[0] = Check(violators=0, complete=True)
    if count > room:
        count = keep_likeliest(s, count, room, level, &result.complete)
    s.residual.ops.dots(s.residual, s.indices, count, s.numbers)
    for i in range(count):
        j = s.indices[i]
        s.bound[j] = fabs(s.numbers[i]) if can_move(s, j) else -INFINITY
        strength = pull(s.numbers[i], lower_bound(s, j), upper_bound(s, j))
        # While the check is incomplete, even a column that cannot enter must make way for others.
        if (strength > strong * s.l1[j] or not result.complete) and can_move(s, j):
            s.indices[admitted], s.numbers[admitted] = j, s.numbers[i]
            admitted += 1
            result.violators += strength > level * s.l1[j]
    admit(s, s.indices, s.numbers, admitted)
    return 0


cdef Py_ssize_t list_suspects(Solver* s, double level) except -1 nogil:
    """List in s.indices the columns whose pull may pass `level`, with bounds in s.numbers."""
    cdef Residual* r = s.residual
    cdef bint is_suspect
    cdef double bound, kept, distance = r.ops.drift(r, &kept)
    cdef Py_ssize_t i, count = 0
    cdef int j
    # In the working set the bound is -inf, and a column left out has l1 = inf: neither crosses.
    cdef Py_ssize_t crossed = simd.grow_bounds(
        s.bound, fabs(kept), s.design.reach, distance if is_on(SKIPPING) else INFINITY, s.l1,
        level, s.design.p, s.indices)
    spend(s.host, s.design.p + r.size)
    r.ops.bounds(r, s.indices, crossed, s.numbers)
    for i in range(crossed):
        j, bound = s.indices[i], s.numbers[i]
        is_suspect = bound > level * s.l1[j]
        s.indices[count], s.numbers[count], s.bound[j] = j, bound, bound
        count += is_suspect
    return count


cdef Py_ssize_t keep_likeliest(Solver* s, Py_ssize_t count, Py_ssize_t room, double level,
                               bint* complete) noexcept nogil:
    cdef Py_ssize_t i, kept = 0
    for i in range(count):
        s.numbers[i] = s.more_numbers[i] = s.numbers[i] / s.l1[s.indices[i]]
    cdef double least = kth_largest(s.more_numbers, count, room)
    for i in range(count):
        if s.numbers[i] >= least:
            s.indices[kept] = s.indices[i]
            kept += 1
        elif s.numbers[i] > level:
            complete[0] = False
    return kept


cdef void prune(Solver* s, double next_level) noexcept nogil:
    """Hand back zero coefficients unlikely to enter. No step may follow the last check."""
    cdef double strong = ahead(s.l1_level, next_level, s.experience.foresight)
    cdef Py_ssize_t i, kept = 0
    cdef const Coordinate* c
    cdef int j
    for i in range(s.size):
        c, j = s.coordinates + i, s.columns[i]
        if not c.w and not c.factored and pull(s.gradient[i], c.lower, c.upper) < strong * c.l1:
            s.position[j], s.bound[j] = -1, fabs(s.gradient[i])
            continue
        if kept < i:
            s.coordinates[kept], s.gradient[kept] = c[0], s.gradient[i]
            s.columns[kept], s.position[j] = j, kept
        kept += 1
    s.size = kept


cdef double strongest_pull(Solver* s) except -1 nogil:
    """The lowest L1 level that holds every penalised coefficient at zero, as they all are now."""
    cdef double level = strongest_inside(s)
    cdef Py_ssize_t room = 8
    cdef Check result = Check(violators=0, complete=not s.screened)
    while not result.complete:
        check(s, level, level, room, &result)
        level, room = strongest_inside(s), 8 * room
    return level


cdef double strongest_inside(const Solver* s) noexcept nogil:
    cdef double level = 0, strength
    cdef const Coordinate* c
    cdef Py_ssize_t i
    for i in range(s.size):
        c = s.coordinates + i
        strength = pull(s.gradient[i], c.lower, c.upper)
        if c.l1 and strength > NOISE_MARGIN * s.certificate.noise * c.norm:
            level = max(level, strength / c.l1)
    return level

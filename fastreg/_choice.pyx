"""Which method takes the next round. Costs are estimates, in sweeps of coordinate descent."""

from libc.math cimport INFINITY

from ._factor cimport MAX_FACTOR
from ._levers cimport DUAL, NEWTON, is_on
from ._state cimport EXACT_SUPPORT, is_converged


cdef Method choose_method(const Solver* s, Py_ssize_t stalls) noexcept nogil:
    """Pay for a factor once coordinate descent has wasted as much as it costs, or has stalled."""
    if (s.certificate.support if s.l1_level else s.size) <= EXACT_SUPPORT and is_on(NEWTON):
        return NEWTON_STEPS
    cdef double newton = newton_sweeps(s, True), dual = INFINITY if stalls else dual_sweeps(s, True)
    if newton < INFINITY and (stalls or is_overfull(s) and is_converged(s)):
        return NEWTON_STEPS
    if min(newton, dual) > s.experience.regret + max(s.experience.sweeps, s.experience.sweeps_now):
        return DESCENT
    return DUAL_STEPS if dual < newton else NEWTON_STEPS


cdef double sweeps_allowed(const Solver* s) noexcept nogil:
    """How long coordinate descent may go on before the choice is made again."""
    return max(min(newton_sweeps(s, True), dual_sweeps(s, True)) - s.experience.sweeps_now, 4)


cdef bint is_overfull(const Solver* s) noexcept nogil:
    """A lasso needs no more columns than X's rank, but only Newton steps remove the surplus."""
    return (s.experience.sweeps_now and s.l1_level and not s.l2_level and is_on(NEWTON)
            and s.design.rows.count - s.design.has_intercept < s.certificate.support <= MAX_FACTOR
            and s.support.factor.size < s.certificate.support)


cdef inline double expected_support(const Solver* s) noexcept nogil:
    return max(s.certificate.support, 1 if s.l1_level else s.size)


cdef inline double in_sweeps(const Solver* s, double work, double k) noexcept nogil:
    return work / (2 * k * s.residual.column_cost * (4 if k > s.residual.fast_columns else 1))


cdef double newton_sweeps(const Solver* s, bint with_factoring) noexcept nogil:
    cdef double k = expected_support(s), held = min(s.support.factor.size, k)
    if not is_on(NEWTON) or k >= MAX_FACTOR:
        return INFINITY
    cdef double work = 4 * k * s.residual.column_cost + (4 + k / 50) * k * k
    work += s.experience.growth * k * s.products.cross_cost
    if with_factoring:
        work += (s.products.cross_cost * (k * k - held * held) / 2
                 + (k * k * k - held * held * held) / 12)
    return in_sweeps(s, work, k)


cdef double dual_sweeps(const Solver* s, bint with_factoring) noexcept nogil:
    cdef double k = expected_support(s), n = s.design.rows.count
    if (not s.l2_level or k <= n or n > MAX_FACTOR or s.n_unpenalised
            or s.residual.outer_cost == INFINITY or s.experience.dual_failures > 2
            or not is_on(DUAL)):
        return INFINITY
    cdef double entering = k if with_factoring and not s.dual.factor.size else s.experience.growth
    return in_sweeps(s, 8 * k * s.residual.column_cost + n * n * n / 8
                     + entering * s.residual.outer_cost, k)


cdef void learn(Solver* s) noexcept nogil:
    """Weigh up the sweeps that this alpha took."""
    cdef double sweeps = s.experience.sweeps_now
    if not sweeps:
        return
    # If Newton steps had to take over, coordinate descent would have needed many more.
    if s.support.factor.size == s.certificate.support or s.dual.l2_level == s.l2_level > 0:
        s.experience.sweeps, s.experience.regret = 3 * sweeps, 0
    else:
        s.experience.sweeps = sweeps
        sweeps -= min(newton_sweeps(s, False), dual_sweeps(s, False))
        s.experience.regret = max(s.experience.regret + sweeps, 0)
    s.experience.sweeps_now = 0

"""One alpha: solve on the working set, check the other columns, and repeat until certified."""

from libc.math cimport INFINITY

from ._cd cimport descent_round, move_to_guess
from ._certificate cimport measure
from ._choice cimport DESCENT, DUAL_STEPS, Method, choose_method, is_overfull, learn, sweeps_allowed
from ._dual cimport dual_round
from ._levers cimport PREDICTION, is_on
from ._newton cimport forget_support, newton_round, polish, project
from ._screen cimport Check, adapt_foresight, check, prune
from ._state cimport (
    EXACT_SUPPORT, Coordinate, allowed_gap, is_smooth, refresh_gradient, set_alpha, use_rows,
)

# Alpha falling below this share of the last one makes the working set a poor guess.
cdef double LEAP = 0.7
# While columns wait outside, the working set's gap need only fall to this share.
cdef double ROUGH = 0.03

cdef enum:
    # What is tried after this many rounds without progress, besides Newton steps at any price.
    TRY_PRECISION = 2
    TRY_AFRESH = 4
    PATIENCE = 8


cdef int solve_point(Solver* s, double alpha, double next_alpha, double trend) except -1 nogil:
    """Move to `alpha` and leave its certificate.

    `trend` is this step in alpha over the last one, or 0 if that says nothing about this.
    """
    cdef double next_level = next_alpha * s.settings.l1_ratio, aim
    cdef bint leaps = not LEAP * s.alpha <= alpha <= s.alpha, exhausted = False, surprised = False
    cdef Check outside = Check(violators=0, complete=True)
    cdef Py_ssize_t support = s.certificate.support
    set_alpha(s, alpha)
    s.n_iter = 0
    cdef bint guessed = guess(s, trend if not leaps and is_on(PREDICTION) else 0)
    if s.screened and leaps:
        check(s, s.l1_level, next_level, room(s), &outside)
        measure(s)
    while not exhausted:
        aim = 0 if outside.complete else ROUGH * s.certificate.gap
        solve_working_set(s, aim, guessed)
        guessed, exhausted = False, s.n_iter >= s.settings.max_iter
        if not s.screened:
            break
        check(s, s.l1_level, next_level, s.design.p if exhausted else room(s), &outside)
        if outside.violators:
            surprised = not leaps
            measure(s)
        if outside.complete and (is_settled(s, 0) or not (aim or outside.violators)):
            break
    if s.screened:
        adapt_foresight(s, surprised)
        prune(s, next_level)
    s.experience.growth = 0 if leaps else max(s.certificate.support - support, 0)
    learn(s)
    return 0


cdef int certify(Solver* s) except -1 nogil:
    """Measure the gap on the working set, on real residuals if the Gram form is too coarse."""
    project(s)
    refresh_gradient(s)
    measure(s)
    if 4 * s.certificate.rounding > allowed_gap(s) and use_rows(s):
        certify(s)
    return 0


cdef inline Py_ssize_t room(const Solver* s) noexcept nogil:
    return max(s.size, 48)


cdef inline bint is_settled(const Solver* s, double aim) noexcept nogil:
    if s.certificate.entering and s.certificate.support <= EXACT_SUPPORT and not aim:
        return False
    return s.certificate.gap <= max(aim, allowed_gap(s))


cdef bint guess(Solver* s, double trend) noexcept nogil:
    """Extrapolate the last two solutions, which is exact until the support changes."""
    cdef Coordinate* c
    cdef Py_ssize_t i
    for i in range(s.size):
        c = s.coordinates + i
        if is_smooth(c, s.l1_level):
            s.guess[i] = c.w + trend * (c.w - c.earlier_w)
        else:
            s.guess[i] = s.gradient[i] + trend * (s.gradient[i] - c.earlier_gradient)
        c.earlier_w, c.earlier_gradient = c.w, s.gradient[i]
    return trend > 0


cdef int solve_working_set(Solver* s, double aim, bint guessed) except -1 nogil:
    cdef double objective = INFINITY, violation = INFINITY, least_gain
    cdef Py_ssize_t stalls = 0
    while s.n_iter < s.settings.max_iter and stalls < PATIENCE:
        take_round(s, max(aim, allowed_gap(s)), guessed, stalls)
        guessed = False
        if is_settled(s, aim) and not is_overfull(s):
            break
        # Least squares takes few rounds, so small gains there are only a drift along null space.
        least_gain = 8 * s.certificate.rounding + (0 if s.alpha else allowed_gap(s) / 1000)
        if (s.certificate.objective < objective - least_gain
                or s.certificate.violation < 0.8 * violation):
            stalls = 0
        elif s.certificate.gap <= 16 * s.certificate.rounding:
            break
        else:
            stalls += 1
        objective = min(objective, s.certificate.objective)
        violation = min(violation, s.certificate.violation)
    return 0


cdef int take_round(Solver* s, double aim, bint guessed, Py_ssize_t stalls) except -1 nogil:
    if stalls == TRY_PRECISION:
        use_rows(s)
    if stalls == TRY_AFRESH:
        forget_support(s)
        return iterate(s, aim, guessed)
    cdef Method method = choose_method(s, stalls)
    if method == DESCENT:
        return iterate(s, aim, guessed)
    if method == DUAL_STEPS:
        dual_round(s, aim)
        return certify(s)
    cdef bint same_support = s.n_iter and not s.certificate.entering
    newton_round(s, s.guess if guessed else s.gradient, aim)
    if same_support or stalls >= TRY_PRECISION:
        polish(s, &s.support)
    return certify(s)


cdef int iterate(Solver* s, double aim, bint guessed) except -1 nogil:
    """A round of coordinate descent, as long as the gap is expected to need."""
    cdef Py_ssize_t before = s.n_iter
    cdef Py_ssize_t budget = <Py_ssize_t> min(sweeps_allowed(s), 1e9)
    if guessed:
        move_to_guess(s)
    cdef double decrease = descent_round(
        s, min(s.experience.threshold, aim), min(budget, s.settings.max_iter - before))
    s.experience.sweeps_now += s.n_iter - before + 1
    certify(s)
    # A lasso's gap shrinks as the root of the decrease per sweep; with an L2 term, in proportion.
    cdef double shortfall = aim / s.certificate.gap if s.certificate.gap else 1
    if not s.l2_level:
        shortfall *= shortfall
    if decrease and not (s.certificate.entering and shortfall < 1):  # else the gap says little
        s.experience.threshold = decrease * min(max(shortfall / 2, 1e-4), 1e2)
    return 0

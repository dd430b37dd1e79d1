"""The exact path of least angle regression, and of the lasso (Efron and others 2004).

Between two knots the active columns' correlations are ±alpha, so their coefficients are linear in
alpha. At a knot a column enters, or for the lasso a coefficient reaches zero and leaves.

Events at one alpha are taken one at a time, the lowest column first. That is Murty's rule for a
linear complementarity problem, which cannot cycle. A column in the span of the active ones has no
correlation left at alpha = 0, so it never has to enter.
"""

cdef double TIED = 1e-12  # alphas that differ by less than this share are one
cdef double KNOT_ROUNDING = 32 * DBL_EPSILON  # of a correlation, over the size of its terms
cdef double SUSPECT_PIVOT = 1e-4  # of a column's square; larger ones are not rounding


cdef struct Homotopy:
    const HomotopyOptions* options
    Watch watch
    Factor factor
    Py_ssize_t most_active
    double alpha, y_norm
    double size, final_size  # of the terms of the residual: now, and if alpha went on to 0
    # These four are by row of the factor.
    double* w
    double* signs
    double* forward  # solve(factor, signs)
    double* rates  # what w gains as alpha falls by 1
    int* slots  # by column: 1 + its place in `Knots.used`, or 0
    int64_t* barred  # by column: it may not enter while this equals `era`
    int64_t era


cdef struct Event:
    double alpha, step
    Py_ssize_t place  # in the factor if the column leaves, otherwise among the watched; -1: the end
    int column
    bint leaves
    double sign


cdef int follow_homotopy(const Design* design, Target* target, const HomotopyOptions* options,
                         Pool* pool, Host* host, Knots* out) except -1 nogil:
    cdef Residual r
    cdef Homotopy h
    cdef Event event
    cdef Py_ssize_t steps = -1, ties = 0
    cdef bint is_cycling = False
    cdef const Operations* ops = design.by_rows
    if design.gram:
        ops = &gram_operations
    open_residual(&r, design, ops, pool, host)
    r.ops.reset(&r, target)
    open_homotopy(&h, &r, options, out)
    while True:
        reach_event(&h, &event)
        if event.leaves:
            deactivate(&h, event.place)
            h.era += not is_cycling
            h.barred[event.column] = h.era if is_cycling else 0
        elif event.place >= 0 and not activate(&h, event, out):
            h.barred[event.column] = h.era
            continue
        if steps < 0 or h.alpha < out.alphas[out.count - 1] * (1 - TIED):
            steps, ties = steps + 1, 0
            h.era += is_cycling
            out.count = out.count + 1 if options.keeps_path else 1
        else:
            ties += 1
        # Rounding can defeat Murty's rule. Columns that leave then stay out until alpha falls.
        is_cycling = ties > 20 * (h.factor.size + 50)
        write_knot(&h, out, ties == 0 or event.place < 0)
        if event.place < 0:
            break
        if steps == options.max_steps:
            h.factor.size -= not event.leaves  # it has had no step to move in
            break
    out.steps, out.active, out.n_active = steps, h.factor.columns, h.factor.size
    return 0


cdef int open_homotopy(Homotopy* h, Residual* r, const HomotopyOptions* options,
                       Knots* out) except -1 nogil:
    cdef const Design* design = r.design
    cdef Py_ssize_t p = design.p
    memset(h, 0, sizeof(Homotopy))
    memset(out, 0, sizeof(Knots))
    h.options, h.era, h.y_norm = options, 1, sqrt(r.ops.square(r))
    h.most_active = min(p, design.weighting.count - design.has_intercept) if design.by_rows else p
    h.alpha = max(open_watch(&h.watch, r), options.least_alpha)
    h.w, h.signs = doubles(r.pool, p), doubles(r.pool, p)
    h.forward, h.rates = doubles(r.pool, p), doubles(r.pool, p)
    h.slots = <int*> allocate_zeros(r.pool, p * sizeof(int))
    h.barred = <int64_t*> allocate_zeros(r.pool, p * sizeof(int64_t))
    out.used = integers(r.pool, p)
    return make_room(&h.factor, r, 1)


cdef int reach_event(Homotopy* h, Event* event) except -1 nogil:
    """Lower alpha to the next event."""
    cdef Watch* watch = &h.watch
    cdef Py_ssize_t a, k = h.factor.size
    cdef double norm, norms = 0
    memcpy(h.rates, h.forward, k * sizeof(double))
    simd.backward(h.factor.triangle, k, h.rates)
    aim_watch(watch, Entries(columns=h.factor.columns, values=h.rates, count=k))
    spend(watch.scratch.host, k * k + 8 * watch.listed.count + 100)
    h.size = h.final_size = h.y_norm
    for a in range(k):
        norm = watch.norms[h.factor.columns[a]]
        norms += 1 / norm
        h.size += norm * fabs(h.w[a])
        h.final_size += norm * (fabs(h.w[a]) + h.alpha * fabs(h.rates[a]))
    cdef double noise = (KNOT_ROUNDING + h.options.rounding) * h.final_size
    event[0] = next_event(h, noise)
    while event.step and not watch_covers(watch, event.step, event.alpha):
        if watch.is_on_tangent:
            lower_alpha(h, h.alpha - watch.horizon, watch.horizon)
        renew_watch(watch, h.alpha, event.alpha, h.options.least_alpha,
                    k / norms if k else simd.maximum(watch.norms, watch.scratch.design.p), noise)
        event[0] = next_event(h, noise)
    lower_alpha(h, event.step, event.alpha)
    return 0


cdef void lower_alpha(Homotopy* h, double step, double alpha) noexcept nogil:
    add_multiple(h.rates, step, h.factor.size, h.w)
    move_watch(&h.watch, step)
    h.alpha = alpha


cdef Event next_event(const Homotopy* h, double noise) noexcept nogil:
    """Each candidate is judged by where it would be at alpha = 0, which rounding blurs least."""
    cdef const Watch* watch = &h.watch
    cdef double alpha = h.alpha, least = h.options.least_alpha, final, sign, speed, at, step
    cdef Event best = Event(alpha=least * (1 + TIED), step=0, place=-1, column=0, leaves=False,
                            sign=0)
    cdef Py_ssize_t a
    cdef int j
    for a in range(watch.listed.count if h.factor.size < h.most_active else 0):
        final = watch.listed.values[a] + alpha * watch.slopes[a]
        sign = 1 if h.options.positive else copysign(1, final)
        speed, j = 1 + sign * watch.slopes[a], watch.listed.columns[a]
        if (sign * final >= best.alpha * (1 - TIED) * speed and speed > 0
                and sign * final > noise * watch.norms[j] and h.barred[j] != h.era):
            at = sign * final / speed
            at = alpha if at >= alpha * (1 - TIED) else at
            keep_earlier(&best, Event(alpha=at, step=alpha - at, place=a, column=j, leaves=False,
                                      sign=sign))
    for a in range(h.factor.size if h.options.is_lasso else 0):
        j, sign = h.factor.columns[a], h.signs[a]
        final = sign * (h.w[a] + alpha * h.rates[a]) * watch.norms[j]
        if final < -KNOT_ROUNDING * h.final_size and sign * h.rates[a] < 0:
            step = -h.w[a] / h.rates[a]
            at = alpha if step <= TIED * alpha else alpha - step
            # Between nearly equal columns, a step too small for alpha can still move w far.
            if at == alpha and sign * h.w[a] * watch.norms[j] <= TIED * h.size:
                step = 0
            keep_earlier(&best, Event(alpha=at, step=step, place=a, column=j, leaves=True, sign=0))
    if best.place < 0:
        best.alpha, best.step = least, alpha - least
    return best


cdef inline void keep_earlier(Event* best, Event other) noexcept nogil:
    if other.alpha > best.alpha or other.alpha == best.alpha and other.column < best.column:
        best[0] = other


cdef int activate(Homotopy* h, Event event, Knots* out) except -1 nogil:
    """Take the column in, or return 0 if only rounding sets it apart from the active ones."""
    cdef Factor* factor = &h.factor
    cdef Entries* listed = &h.watch.listed
    cdef Py_ssize_t k = factor.size
    make_room(factor, h.watch.scratch, k + 1)
    factor.columns[k], factor.shifts[k] = event.column, 0
    extend(factor, h.watch.scratch, 1)
    if is_last_dependent(h):
        factor.size = k
        return 0
    cdef const double* row = factor.triangle + packed_row(k)
    h.w[k], h.signs[k] = 0, event.sign
    h.forward[k] = (event.sign - simd.dot(row, h.forward, k)) * row[k]
    h.watch.is_active[event.column] = True
    listed.count -= 1
    listed.columns[event.place] = listed.columns[listed.count]
    listed.values[event.place] = listed.values[listed.count]
    if not h.slots[event.column]:
        out.used[out.n_used] = event.column
        out.n_used += 1
        h.slots[event.column] = out.n_used
    return 1


cdef bint is_last_dependent(Homotopy* h) noexcept nogil:
    """A pivot's rounding grows with the combination of earlier columns that comes nearest."""
    cdef Factor* factor = &h.factor
    cdef Py_ssize_t a, k = factor.size - 1
    cdef double square = pivot(factor, k, k), size = h.watch.norms[factor.columns[k]]
    if square > SUSPECT_PIVOT * size * size:
        return False
    memcpy(factor.work, factor.triangle + packed_row(k), k * sizeof(double))
    simd.backward(factor.triangle, k, factor.work)
    size *= size
    for a in range(k):
        size += (factor.work[a] * h.watch.norms[factor.columns[a]]) ** 2
    return not square > (4 * DBL_EPSILON + h.options.gram_rounding) * size


cdef void deactivate(Homotopy* h, Py_ssize_t row) noexcept nogil:
    cdef size_t later = (h.factor.size - row - 1) * sizeof(double)
    push(&h.watch.listed, h.factor.columns[row], h.signs[row] * h.alpha, True)
    h.watch.is_active[h.factor.columns[row]] = False
    drop(&h.factor, row, h.forward)
    memmove(h.w + row, h.w + row + 1, later)
    memmove(h.signs + row, h.signs + row + 1, later)


cdef int write_knot(const Homotopy* h, Knots* out, bint with_alpha) except -1 nogil:
    """Make the present coefficients those of the last knot."""
    cdef Pool* pool = h.watch.scratch.pool
    cdef Py_ssize_t a, last = out.count - 1
    cdef int j
    reserve(pool, &out.alphas, out.count * sizeof(double))
    reserve(pool, &out.ends, out.count * sizeof(Py_ssize_t))
    cdef Py_ssize_t start = out.ends[last - 1] if last else 0
    out.ends[last] = start + out.n_used
    reserve(pool, &out.values, out.ends[last] * sizeof(double))
    if with_alpha:
        out.alphas[last] = h.alpha
    memset(out.values + start, 0, out.n_used * sizeof(double))
    for a in range(h.factor.size):
        j = h.factor.columns[a]
        if not h.options.is_lasso or h.signs[a] * h.w[a] * h.watch.norms[j] > (
                KNOT_ROUNDING * h.y_norm * (h.alpha == 0)):
            out.values[start + h.slots[j] - 1] = h.w[a]
    return 0

"""Cox's (1972) partial likelihood, with ties as Breslow (1974) or Efron (1977) treats them.

Event times are numbered in order, stratum after stratum. y's columns say whether a row ends in an
event, and the first and last of those times at which it is at risk; last < first if there is none.

The loss is a sum of terms, each the logarithm of a sum over a risk set. Breslow has one term for a
time. Efron has one for each of its d events, the l-th of which counts those rows 1 - l/d times.
All sums are cumulative, so each operation is linear in n.
"""

# With late entries, times share one scale. Under this share of it, a product could underflow.
cdef double LEAST_RISK = 1e-280
cdef double MODEST_ETA = 32  # within this, no time needs a scale


# The risks at some η. Each time has its own scale, so that no risk set underflows.
cdef struct Risks:
    double* eta  # (n,)
    double* risk  # exp(η - level[last])
    double* expected  # the row's cumulative hazard times its risk
    double* level  # by time
    double* decay  # exp(level[t + 1] - level[t]), or 0 where no row is at risk at both
    double* inverse  # by term: 1 / the sum of weight·risk
    double* log_sum  # on η's own scale
    double value


cdef struct Cox:
    Py_ssize_t n_times, n_terms, risks_size
    bint has_late_entries
    Spans spans  # with them, the times before its last at which each row is at risk
    int* bucket  # 2·last + event; a row never at risk has last = n_times
    int* first
    int* joined  # by time: how many rows are at risk both then and at the next
    int* terms  # where each time's terms start
    int* time  # by term: its time,
    double* mass  # its weight,
    double* share  # and l/d
    Risks now, start, frozen, tilted
    double* buckets  # scratch: 2 and then 1 for each time,
    double* by_term  # 4 for each term,
    double* by_row  # and 1 for each row
    int* integers


cdef int open_cox(Response* d, bint is_efron) except -1 nogil:
    cdef Py_ssize_t i, t, n = d.n, T = 0
    cdef const double* first = d.y + n
    cdef const double* last = d.y + 2 * n
    if not d.state:
        d.state = allocate_zeros(d.pool, sizeof(Cox))
    cdef Cox* cox = <Cox*> d.state
    for i in range(n):
        T = max(T, <Py_ssize_t> last[i] + 1)
    reserve(d.pool, &cox.integers, (3 * n + 2 * (T + 2)) * sizeof(int))
    cox.n_times, cox.bucket, cox.first = T, cox.integers, cox.integers + n
    cox.joined, cox.terms = cox.integers + 2 * n, cox.integers + 2 * n + T + 2
    cox.time = cox.terms + T + 2
    memset(cox.joined, 0, 2 * (T + 2) * sizeof(int))
    for i in range(n):
        t = <Py_ssize_t> last[i] if last[i] >= first[i] else T
        cox.bucket[i], cox.first[i] = 2 * t + (d.y[i] != 0), <int> first[i] if t < T else T
        cox.joined[cox.first[i]] += 1
        cox.joined[t] -= 1
        cox.terms[t + 1] += d.y[i] != 0
    for t in range(T):
        cox.joined[t + 1] += cox.joined[t]
    cox.has_late_entries = False
    for i in range(n):
        cox.has_late_entries |= 0 < cox.first[i] < T and cox.joined[cox.first[i] - 1] > 0
    cox.n_terms = 0
    for t in range(T):
        cox.n_terms += cox.terms[t + 1] if is_efron else min(cox.terms[t + 1], 1)
    if cox.has_late_entries:
        open_spans(&cox.spans, n, T, d.pool)
        for i in range(n):
            set_span(&cox.spans, i, cox.first[i], cox.bucket[i] >> 1)
    lay_out_cox(d, cox)
    list_terms(d, cox, is_efron)
    return False


cdef int lay_out_cox(Response* d, Cox* cox) except -1 nogil:
    cdef Py_ssize_t k, n = d.n, T = cox.n_times + 1, D = cox.n_terms
    cdef Risks* risks[4]
    risks[0], risks[1], risks[2], risks[3] = &cox.now, &cox.start, &cox.frozen, &cox.tilted
    cox.risks_size = 3 * n + 2 * T + 2 * D
    reserve(d.pool, &d.values, (4 * cox.risks_size + 3 * T + 6 * D + n + BLOCK) * sizeof(double))
    cdef double* at = d.values
    for k in range(4):
        risks[k][0] = Risks(eta=at, risk=at + n, expected=at + 2 * n, level=at + 3 * n,
                            decay=at + 3 * n + T, inverse=at + 3 * n + 2 * T,
                            log_sum=at + 3 * n + 2 * T + D, value=0)
        at += cox.risks_size
    cox.mass, cox.share, cox.by_term = at, at + D, at + 2 * D
    cox.buckets, cox.by_row = at + 6 * D, at + 6 * D + 3 * T + BLOCK
    return 0


cdef void list_terms(Response* d, Cox* cox, bint is_efron) noexcept nogil:
    """Turn the counts of events into terms, and sum the saturated model's loss."""
    cdef Py_ssize_t i, t, count, term = 0
    cdef double weight
    memset(cox.buckets, 0, 2 * (cox.n_times + 1) * sizeof(double))
    for i in range(d.n):
        cox.buckets[cox.bucket[i]] += d.weights[i]
    for t in range(cox.n_times):
        weight = cox.buckets[2 * t + 1]
        count = cox.terms[t + 1] if is_efron else min(cox.terms[t + 1], 1)
        for i in range(count):
            cox.mass[term], cox.share[term] = weight / count, <double> i / count
            cox.time[term] = t
            d.constant -= cox.mass[term] * log(max(weight * (1 - cox.share[term]), DBL_MIN))
            term += 1
        cox.terms[t + 1] = term
    d.magnitude = fabs(d.constant) + 1
    d.residual_magnitude = sqrt(simd.dot(d.weights, d.y, d.n))


cdef void risk_set_sums(const Response* d, const Risks* at, const double* v,
                        double* out) noexcept nogil:
    """For each term, Σ weight·risk·v over its risk set. NULL stands for ones."""
    cdef Cox* cox = <Cox*> d.state
    cdef Py_ssize_t i, t, term, T = cox.n_times
    cdef double* x = cox.by_row
    cdef double* buckets = cox.buckets
    cdef double* staying = buckets + 2 * (T + 1)
    cdef double survivors, events, later = 0
    simd.centre(at.risk, 0, 0, d.weights, 0, d.n, x)
    if v:
        simd.centre(x, 0, 0, v, 0, d.n, x)
    memset(buckets, 0, 2 * (T + 1) * sizeof(double))
    for i in range(d.n):
        buckets[cox.bucket[i]] += x[i]
    if cox.has_late_entries:
        sum_by_time(&cox.spans, x, staying)
        for t in range(T):
            buckets[2 * t] += staying[t]
    else:
        for t in range(T - 1, -1, -1):
            later *= at.decay[t]
            survivors, events = buckets[2 * t], buckets[2 * t + 1]
            buckets[2 * t], later = later + survivors, later + (survivors + events)
    for term in range(cox.n_terms):
        t = cox.time[term]
        out[term] = buckets[2 * t] + (1 - cox.share[term]) * buckets[2 * t + 1]


cdef void hazards(const Response* d, const Risks* at, const double* steps,
                  double* out) noexcept nogil:
    """For each row, risk·Σ steps over the terms at which it is at risk."""
    cdef Cox* cox = <Cox*> d.state
    cdef Py_ssize_t i, t, term, T = cox.n_times
    cdef double* buckets = cox.buckets
    cdef double* by_time = buckets + 2 * (T + 1)
    cdef double total = 0
    memset(buckets, 0, 2 * (T + 1) * sizeof(double))
    for term in range(cox.n_terms):
        t = cox.time[term]
        buckets[2 * t] += steps[term]
        buckets[2 * t + 1] += (1 - cox.share[term]) * steps[term]
    for t in range(T):
        by_time[t] = buckets[2 * t]
        buckets[2 * t], buckets[2 * t + 1] = by_time[t] + total, buckets[2 * t + 1] + total
        total = 0 if cox.has_late_entries else buckets[2 * t] * at.decay[t]
    for i in range(d.n):
        out[i] = buckets[cox.bucket[i]]
    if cox.has_late_entries:
        memset(by_time + T, 0, BLOCK * sizeof(double))
        add_by_span(&cox.spans, by_time, out)
    simd.centre(out, 0, 0, at.risk, 0, d.n, out)


cdef void set_levels(const Response* d, Risks* at) noexcept nogil:
    """The highest η at risk then or later; with late entries, one level for each joined run."""
    cdef Cox* cox = <Cox*> d.state
    cdef Py_ssize_t i, t, T = cox.n_times
    cdef double* level = at.level
    if simd.maximum(at.eta, d.n) < MODEST_ETA:
        memset(level, 0, (T + 1) * sizeof(double))
        for t in range(T):
            at.decay[t] = cox.joined[t] != 0
        return
    for t in range(T + 1):
        level[t] = -DBL_MAX / 4
    for i in range(d.n):
        t = cox.bucket[i] >> 1
        level[t] = max(level[t], at.eta[i])
    for t in range(T - 2, -1, -1):
        if cox.joined[t]:
            level[t] = max(level[t], level[t + 1])
    for t in range(T - 1 if cox.has_late_entries else 0):
        if cox.joined[t]:
            level[t + 1] = level[t]
    for t in range(T):
        at.decay[t] = level[t + 1] - level[t]
    simd.exponentials(at.decay, T, at.decay)
    for t in range(T):
        at.decay[t] = at.decay[t] if cox.joined[t] else 0


cdef void weigh_risks(const Response* d, Risks* at) noexcept nogil:
    """Fill in all but `expected`, from at.eta."""
    cdef Cox* cox = <Cox*> d.state
    cdef double least = LEAST_RISK if cox.has_late_entries else DBL_MIN
    cdef Py_ssize_t i, term, lost = 0
    set_levels(d, at)
    for i in range(d.n):
        at.risk[i] = at.eta[i] - at.level[cox.bucket[i] >> 1]
    at.value = d.constant - simd.scaled_dot(d.weights, d.y, at.risk, d.n)
    simd.exponentials(at.risk, d.n, at.risk)
    risk_set_sums(d, at, NULL, at.inverse)
    simd.logarithms(at.inverse, cox.n_terms, at.log_sum)
    at.value += simd.dot(cox.mass, at.log_sum, cox.n_terms)
    for term in range(cox.n_terms):
        lost += not at.inverse[term] >= least
        at.inverse[term] = 1 / at.inverse[term]
    for term in range(cox.n_terms):
        at.log_sum[term] += at.level[cox.time[term]]
    if lost:
        at.value = INFINITY


cdef double cox_evaluate(Response* d, const double* eta, double* residual) noexcept nogil:
    cdef Cox* cox = <Cox*> d.state
    cdef Py_ssize_t i
    memcpy(cox.now.eta, eta, d.n * sizeof(double))
    weigh_risks(d, &cox.now)
    simd.centre(cox.mass, 0, 0, cox.now.inverse, 0, cox.n_terms, cox.by_term)
    hazards(d, &cox.now, cox.by_term, cox.now.expected)
    for i in range(d.n):
        residual[i] = d.y[i] - cox.now.expected[i]
    return cox.now.value


cdef void cox_expand(Response* d) noexcept nogil:
    cdef Cox* cox = <Cox*> d.state
    memcpy(cox.start.eta, cox.now.eta, d.n * sizeof(double))
    memcpy(cox.start.log_sum, cox.now.log_sum, cox.n_terms * sizeof(double))
    cox.start.value = cox.now.value


cdef void cox_curvature(Response* d, double* diagonal) noexcept nogil:
    """Each term's Hessian is diag(p) - p pᵀ, and the first parts sum to this."""
    cdef Cox* cox = <Cox*> d.state
    memcpy(cox.frozen.eta, cox.now.eta, cox.risks_size * sizeof(double))
    memcpy(diagonal, cox.now.expected, d.n * sizeof(double))


cdef void risk_set_means(const Response* d, const Risks* at, const double* v,
                         double* out) noexcept nogil:
    risk_set_sums(d, at, v, out)
    simd.centre(out, 0, 0, at.inverse, 0, (<Cox*> d.state).n_terms, out)


cdef void cox_hessian_times(Response* d, const double* v, double* out) noexcept nogil:
    cdef Cox* cox = <Cox*> d.state
    cdef Py_ssize_t term
    risk_set_means(d, &cox.frozen, v, cox.by_term)
    for term in range(cox.n_terms):
        cox.by_term[term] *= -cox.mass[term] * cox.frozen.inverse[term]
    hazards(d, &cox.frozen, cox.by_term, out)
    simd.scaled_subtract(v, cox.frozen.expected, -1, d.n, out)


cdef double cox_gap(Response* d, const DualPoint* at) noexcept nogil:
    """The conjugate has no closed form, but any split of θ among the terms bounds it.

    With u the change, p a term's probabilities where the model starts and p₀ the Hessian's, θ is
    that of q = p + p₀·(u - p₀·u). If q >= (1 - δ)·p, then KL(q‖p) <= χ²(q‖p) / (2 - δ), and χ² is a
    sum over risk sets, under the risks p₀² / p. Convexity covers t < 1.
    """
    cdef Cox* cox = <Cox*> d.state
    cdef Py_ssize_t i, term, D = cox.n_terms
    cdef const double* u = at.change
    cdef double* centre = cox.by_term
    cdef double* first = cox.by_term + D
    cdef double* second = cox.by_term + 2 * D
    cdef double* scale = cox.by_term + 3 * D
    cdef double* scratch = cox.tilted.expected
    cdef double row_ratio = -INFINITY, sum_ratio = -INFINITY, lowest = 0, highest = 0, chi = 0
    for i in range(d.n):
        cox.tilted.eta[i], scratch[i] = 2 * cox.frozen.eta[i] - cox.start.eta[i], u[i] * u[i]
        if cox.first[i] < cox.n_times:
            row_ratio = max(row_ratio, cox.frozen.eta[i] - cox.start.eta[i])
            lowest = min(lowest, u[i])
    weigh_risks(d, &cox.tilted)
    risk_set_means(d, &cox.frozen, u, centre)
    risk_set_means(d, &cox.tilted, u, first)
    risk_set_means(d, &cox.tilted, scratch, second)
    for term in range(D):
        scale[term] = cox.start.log_sum[term] - cox.frozen.log_sum[term]
        sum_ratio, highest = max(sum_ratio, scale[term]), max(highest, centre[term])
        scale[term] += cox.tilted.log_sum[term] - cox.frozen.log_sum[term]
    simd.exponentials(scale, D, scale)
    for term in range(D):
        chi += cox.mass[term] * scale[term] * (
            second[term] - centre[term] * (2 * first[term] - centre[term]))
    cdef double delta = exp(row_ratio + sum_ratio) * (highest - lowest)
    if not delta <= 1 or cox.tilted.value == INFINITY:
        return INFINITY
    for i in range(d.n):
        scratch[i] = at.eta[i] - cox.start.eta[i]
    cdef double gap = (max(chi, 0) / (2 - delta) + (cox.now.value - cox.start.value)
                       + simd.scaled_dot(at.theta, d.weights, scratch, d.n))
    return at.t * max(gap, 0) + (1 - at.t) * max(cox.now.value, 0)


cdef int breslow_open(Response* d, double* intercepts) except -1 nogil:
    return open_cox(d, False)


cdef int efron_open(Response* d, double* intercepts) except -1 nogil:
    return open_cox(d, True)


cdef Loss breslow, efron
breslow.open = breslow_open
breslow.evaluate = cox_evaluate
breslow.curvature = cox_curvature
breslow.fenchel_gap = cox_gap
breslow.expand = cox_expand
breslow.hessian_times = cox_hessian_times
breslow.ignores_constant = True
efron = breslow
efron.open = efron_open
register("breslow", &breslow)
register("efron", &efron)

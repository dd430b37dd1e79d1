"""The multinomial loss, logsumexp(η) - η[y], with K symmetric vectors (Zhu and Hastie 2004).

y holds each row's class. A row's Hessian is diag(p) - p pᵀ, which is never formed.
"""

# Under this mean curvature, the rounding of 1 - p in the Hessian would outweigh a factor's damping.
cdef double FAINT_CURVATURE = 1e-2

cdef enum:
    ROWS_AT_ONCE = 248  # so that all classes' parts stay in the cache, each in its own sets


cdef struct Multinomial:
    double* mean  # (K, n)
    double* frozen  # the mean at which the Hessian was taken
    double* top  # (n,) scratch
    double* total
    double* curvature  # one value: the mean of the Hessian's diagonal bound
    const double** classes  # the rows of `frozen`


cdef inline Multinomial multinomial_arrays(const Response* d) noexcept nogil:
    cdef double* rest = d.values + 2 * d.n * d.K
    return Multinomial(mean=d.values, frozen=d.values + d.n * d.K, top=rest, total=rest + d.n,
                       curvature=rest + 2 * d.n + d.K,
                       classes=<const double**> (rest + 2 * d.n + d.K + 1))


cdef int multinomial_open(Response* d, double* intercepts) except -1 nogil:
    cdef Py_ssize_t i, k
    reserve(d.pool, &d.values, (2 * d.n * (d.K + 1) + 2 * d.K + 1) * sizeof(double))
    cdef double* shares = d.values + 2 * d.n * (d.K + 1)
    d.shares = shares
    memset(shares, 0, d.K * sizeof(double))
    for i in range(d.n):
        shares[<Py_ssize_t> d.y[i]] += d.weights[i]
    for k in range(d.K):
        multinomial_arrays(d).classes[k] = multinomial_arrays(d).frozen + k * d.n
        intercepts[k] = log(shares[k]) if shares[k] else ABSENT_INTERCEPT
        if d.offset:
            intercepts[k] -= simd.dot(d.weights, d.offset + k * d.n, d.n)
    d.magnitude = 1
    return False


cdef double multinomial_evaluate(Response* d, const double* eta, double* residual) noexcept nogil:
    cdef Multinomial m = multinomial_arrays(d)
    cdef Py_ssize_t i, k, own, n = d.n
    cdef double* p
    cdef double value = 0
    memcpy(m.top, eta, n * sizeof(double))
    for k in range(1, d.K):
        for i in range(n):
            m.top[i] = max(m.top[i], eta[k * n + i])
    for k in range(d.K):
        for i in range(n):
            m.mean[k * n + i] = eta[k * n + i] - m.top[i]
    simd.exponentials(m.mean, n * d.K, m.mean)

    # Summing the other classes on their own keeps the digits of 1 - p.
    cdef double* others = m.total
    for i in range(n):
        own = <Py_ssize_t> d.y[i] * n + i
        value += d.weights[i] * (m.top[i] - eta[own])
        m.top[i], m.mean[own], others[i] = m.mean[own], 0, 0
    for k in range(d.K):
        add_multiple(m.mean + k * n, 1, n, others)
    for i in range(n):
        m.mean[<Py_ssize_t> d.y[i] * n + i] = m.top[i]
    for i in range(n):
        m.top[i] = 1 / (m.top[i] + others[i])
    for k in range(d.K):
        p = m.mean + k * n
        simd.centre(p, 0, 0, m.top, 0, n, p)
        simd.centre(p, 0, 0, NULL, -1, n, residual + k * n)
    for i in range(n):
        residual[<Py_ssize_t> d.y[i] * n + i] = others[i] * m.top[i]
    simd.logarithms(m.top, n, m.top)
    return value - simd.dot(d.weights, m.top, n)


cdef void multinomial_curvature(Response* d, double* diagonal) noexcept nogil:
    """A row's Hessian is at most diag(p), and by Gershgorin's theorem at most twice its diagonal.

    The first is the closer unless some class has most of the probability.
    """
    cdef Multinomial m = multinomial_arrays(d)
    cdef Py_ssize_t i, k, n = d.n
    cdef double p
    memset(m.top, 0, n * sizeof(double))
    for k in range(d.K):
        for i in range(n):
            m.top[i] = max(m.top[i], m.mean[k * n + i])
    for k in range(d.K):
        for i in range(n):
            p = m.mean[k * n + i] if m.mean[k * n + i] > 1e-150 else 0  # products would be slow
            m.frozen[k * n + i], diagonal[k * n + i] = p, 2 * p * (1 - p) if m.top[i] > 0.75 else p
    m.curvature[0] = 0
    for k in range(d.K):
        m.curvature[0] += simd.dot(d.weights, diagonal + k * n, n)


cdef void multinomial_hessian_times(Response* d, const double* v, double* out) noexcept nogil:
    cdef Multinomial m = multinomial_arrays(d)
    cdef Py_ssize_t k, n = d.n
    memset(m.total, 0, n * sizeof(double))
    for k in range(d.K):
        simd.scaled_subtract(v + k * n, m.frozen + k * n, -1, n, m.total)
    for k in range(d.K):
        simd.centre(v + k * n, 0, 0, m.frozen + k * n, 0, n, out + k * n)
        simd.scaled_subtract(m.total, m.frozen + k * n, 1, n, out + k * n)
    if m.curvature[0] < FAINT_CURVATURE:
        balance_rows(d, m.total, out)


cdef bint multinomial_hessian_sums(Response* d, const double* v, Py_ssize_t first,
                                   Py_ssize_t count, double* sums) noexcept nogil:
    """This leaves minus each row's p·v in `total`."""
    cdef Multinomial m = multinomial_arrays(d)
    cdef Py_ssize_t k, n = d.n
    if m.curvature[0] < FAINT_CURVATURE:
        return False
    memset(m.total, 0, n * sizeof(double))
    memset(sums, 0, d.K * sizeof(double))
    for k in range(first, first + count):
        simd.scaled_subtract(v + k * n, m.frozen + k * n, 1, n, m.total)
        sums[k] = simd.scaled_dot(v + k * n, d.weights, m.frozen + k * n, n)
    simd.centre(m.total, 0, 0, d.weights, 0, n, m.top)
    simd.dots(m.classes, d.K, m.top, n, sums)
    return True


cdef void multinomial_hessian_shifted(Response* d, const double* v, Py_ssize_t first,
                                      Py_ssize_t count, const double* shifts,
                                      double* out) noexcept nogil:
    cdef Multinomial m = multinomial_arrays(d)
    cdef Py_ssize_t k, n = d.n
    simd.centre(m.total, 0, 0, NULL, -1, n, m.total)
    simd.subtract(m.classes, d.K, shifts, n, m.total)
    simd.centre(m.total, 0, 0, NULL, -1, n, m.total)
    for k in range(d.K):
        simd.centre(m.total, shifts[k], 0, m.frozen + k * n, 0, n, out + k * n)
        if first <= k < first + count:
            simd.scaled_subtract(v + k * n, m.frozen + k * n, -1, n, out + k * n)


cdef void balance_rows(const Response* d, double* others, double* out) noexcept nogil:
    """Give each row's own class minus the sum of the others, which keep their digits as p -> 1."""
    cdef Py_ssize_t i, k, n = d.n
    for i in range(n):
        out[<Py_ssize_t> d.y[i] * n + i] = others[i] = 0
    for k in range(d.K):
        add_multiple(out + k * n, 1, n, others)
    for i in range(n):
        out[<Py_ssize_t> d.y[i] * n + i] = -others[i]


cdef int multinomial_intercept_hessian(Response* d, double** rows) except -1 nogil:
    """Its rows sum to 0, which gives the diagonal. A constant fills that null space."""
    cdef Multinomial m = multinomial_arrays(d)
    cdef Py_ssize_t a, b, length, start = 0
    cdef double trace = 0
    reserve(d.pool, &d.state, d.K * (2 * sizeof(double*) + ROWS_AT_ONCE * sizeof(double)))
    cdef const double** means = <const double**> d.state
    cdef const double** weighted = means + d.K
    cdef double* buffer = <double*> (weighted + d.K)
    while start < d.n:
        length = min(ROWS_AT_ONCE, d.n - start)
        for a in range(d.K):
            means[a], weighted[a] = m.frozen + a * d.n + start, buffer + a * ROWS_AT_ONCE
            simd.centre(means[a], 0, 0, d.weights + start, 0, length, buffer + a * ROWS_AT_ONCE)
        simd.cross(means, weighted, 0, d.K, length, rows)
        start += length
    for a in range(d.K):
        rows[a][a] = 0
        for b in range(a):
            rows[a][a] += rows[a][b]
            rows[b][b] += rows[a][b]
            trace += 2 * rows[a][b]
            rows[a][b] = -rows[a][b]
    for a in range(d.K):
        for b in range(a + 1):
            rows[a][b] += trace * d.shares[a] * d.shares[b]
        rows[a][a] += not d.shares[a]
    return 0


cdef double multinomial_gap(Response* d, const DualPoint* at) noexcept nogil:
    cdef double gap = 0
    cdef Py_ssize_t k
    for k in range(d.K):
        gap += divergence(d, d.values + k * d.n, at, k, 1)
    return gap


cdef Loss multinomial
multinomial.open = multinomial_open
multinomial.evaluate = multinomial_evaluate
multinomial.curvature = multinomial_curvature
multinomial.fenchel_gap = multinomial_gap
multinomial.hessian_times = multinomial_hessian_times
multinomial.hessian_sums = multinomial_hessian_sums
multinomial.hessian_shifted = multinomial_hessian_shifted
multinomial.intercept_hessian = multinomial_intercept_hessian
multinomial.ignores_common = True
multinomial.link = SOFTMAX
register("multinomial", &multinomial)

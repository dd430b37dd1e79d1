"""The Tweedie loss under a log link, for y >= 0 and a power strictly within 1 to 2 (Jørgensen 1987).

With a = 2 - power and b = power - 1, it is A/a + B/b, where A = exp(a·η) rises with η and
B = y·exp(-b·η) falls. Where exp η = y, both are y^a.
"""

# Dividing by a smaller a or b would magnify rounding too much, so the loss is then taken by expm1.
cdef double SMALL_EXPONENT = 1.0 / 64


cdef int tweedie_open(Response* d, double* intercepts) except -1 nogil:
    cdef double a = 2 - d.parameter, b = d.parameter - 1, mean = simd.dot(d.weights, d.y, d.n)
    cdef Py_ssize_t i
    reserve(d.pool, &d.values, 4 * d.n * sizeof(double))  # A, B, y^a, and scratch
    cdef double* saturated = d.values + 2 * d.n
    take_logarithms(d, saturated)
    for i in range(d.n):
        saturated[i] *= a
    simd.exponentials(saturated, d.n, saturated)
    for i in range(d.n):
        saturated[i] = saturated[i] if d.y[i] else 0
    d.magnitude = simd.dot(d.weights, saturated, d.n) * (
        1 / max(a * b, SMALL_EXPONENT) + fabs(log(mean or 1)))
    intercepts[0] = power_intercept(d, d.parameter)
    return not mean


cdef double tweedie_evaluate(Response* d, const double* eta, double* residual) noexcept nogil:
    cdef Py_ssize_t i, n = d.n
    cdef double a = 2 - d.parameter, b = d.parameter - 1, over_a = 1 / a, over_b = 1 / b, excess
    cdef const double* y = d.y
    cdef double* A = d.values
    cdef double* B = d.values + n
    cdef const double* saturated = d.values + 2 * n
    cdef double* losses = d.values + 3 * n
    for i in range(n):
        A[i] = a * eta[i]
    simd.exponentials(A, n, A)
    if a == b:
        for i in range(n):
            B[i] = y[i] / A[i]
    else:
        for i in range(n):
            B[i] = -b * eta[i]
        simd.exponentials(B, n, B)
        for i in range(n):
            B[i] *= y[i]
    for i in range(n):
        residual[i] = B[i] - A[i]
    for i in range(n):
        losses[i] = (A[i] - saturated[i]) * over_a + (B[i] - saturated[i]) * over_b
    for i in range(n if a * b < SMALL_EXPONENT else 0):
        if y[i]:
            excess = eta[i] - log(y[i])
            losses[i] = saturated[i] * (expm1(a * excess) * over_a + expm1(-b * excess) * over_b)
    return simd.dot(d.weights, losses, n)


cdef void tweedie_curvature(Response* d, double* diagonal) noexcept nogil:
    cdef double a = 2 - d.parameter, b = d.parameter - 1
    cdef const double* A = d.values
    cdef const double* B = d.values + d.n
    cdef Py_ssize_t i
    for i in range(d.n):
        diagonal[i] = a * A[i] + b * B[i]


cdef double tweedie_gap(Response* d, const DualPoint* at) noexcept nogil:
    """The conjugate has no closed form, but that of a sum is at most its terms' at any split.

    A/a and B/b have entropies as conjugates. They share the change r - t·θ by their curvatures,
    which is exact to second order, except that each must stay within its domain.
    """
    cdef double a = 2 - d.parameter, b = d.parameter - 1, total = 0
    cdef double A, B, change, curvature, in_A, in_B
    cdef Py_ssize_t i
    for i in range(d.n):
        A, B, change = d.values[i], d.values[d.n + i], at.residual[i] - at.t * at.theta[i]
        curvature = a * A + b * B
        if fabs(change) < curvature:  # this bounds the sum below, with one division
            total += d.weights[i] * change * (change / (2 * curvature - fabs(change)))
        elif d.y[i]:
            in_A, in_B = change * (a * A / curvature), -change * (b * B / curvature)
            if in_A < -A:
                in_A, in_B = -A, -A - change
            elif in_B < -B:
                in_A, in_B = change - B, -B
            total += d.weights[i] * (row_divergence(A, in_A, a * at.eta[i]) / a
                                     + row_divergence(B, in_B, log(d.y[i]) - b * at.eta[i]) / b)
        elif is_outside(A + change, at.residual[i], at.theta[i]):
            return INFINITY
        else:
            total += d.weights[i] * row_divergence(A, change, a * at.eta[i]) / a
    return total


cdef Loss tweedie
tweedie.open = tweedie_open
tweedie.evaluate = tweedie_evaluate
tweedie.curvature = tweedie_curvature
tweedie.fenchel_gap = tweedie_gap
tweedie.is_self_concordant = True
tweedie.link = LOG
register("tweedie", &tweedie)

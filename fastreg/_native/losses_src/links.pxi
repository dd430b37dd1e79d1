"""From η to the mean of y."""


cdef const double* mean_at(Link link, const double* eta, Py_ssize_t n, Py_ssize_t K,
                           double* mean) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef double top, total
    if link == IDENTITY:
        return eta
    if link == LOG:
        simd.exponentials(eta, n, mean)
    elif link == LOGIT:
        for i in range(n):
            mean[i] = -fabs(eta[i])
        simd.exponentials(mean, n, mean)
        for i in range(n):
            mean[i] = (1 if eta[i] > 0 else mean[i]) / (1 + mean[i])
    else:
        for i in range(n):
            top = eta[i]
            for k in range(1, K):
                top = max(top, eta[k * n + i])
            for k in range(K):
                mean[k * n + i] = eta[k * n + i] - top
        simd.exponentials(mean, n * K, mean)
        for i in range(n):
            total = 0
            for k in range(K):
                total += mean[k * n + i]
            for k in range(K):
                mean[k * n + i] /= total
    return mean

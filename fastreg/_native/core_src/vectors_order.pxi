"""The order of a solution's non-zeros, where there are several coefficient vectors."""


def order_by_vector(const int64_t[:] counts, int[::1] columns, double[::1] values,
                    double[::1] variances, int p, int K):
    """Renumber column j·K + k as k·p + j, and sort each solution's `counts` non-zeros, in place."""
    cdef Pool pool = Pool(first=NULL)
    cdef Py_ssize_t point, first = 0, most = np.max(counts, initial=0)
    cdef int* places
    cdef double* spare
    try:
        places, spare = integers(&pool, most + K + 1), doubles(&pool, most)
        for point in range(counts.shape[0]):
            PyErr_CheckSignals()
            with nogil:
                if counts[point]:
                    renumber(&columns[first], counts[point], p, K, places, <int*> spare)
                    permute(&values[first], counts[point], places, spare)
                if counts[point] and variances is not None:
                    permute(&variances[first], counts[point], places, spare)
            first += counts[point]
    finally:
        release(&pool)


cdef void renumber(int* columns, Py_ssize_t count, int p, int K, int* places,
                   int* spare) noexcept nogil:
    """A counting sort, since each vector's columns rise already. Note where each one went."""
    cdef int* starts = <int*> memset(places + count, 0, (K + 1) * sizeof(int))
    cdef Py_ssize_t i
    cdef int k
    for i in range(count):
        starts[columns[i] % K + 1] += 1
    for k in range(K):
        starts[k + 1] += starts[k]
    for i in range(count):
        k = columns[i] % K
        places[i], spare[starts[k]] = starts[k], k * p + columns[i] // K
        starts[k] += 1
    memcpy(columns, spare, count * sizeof(int))


cdef void permute(double* values, Py_ssize_t count, const int* places,
                  double* spare) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        spare[places[i]] = values[i]
    memcpy(values, spare, count * sizeof(double))

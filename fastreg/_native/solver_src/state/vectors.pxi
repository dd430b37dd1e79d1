"""Small operations on vectors."""


cdef inline double kth_largest(double* values, Py_ssize_t count, Py_ssize_t k) noexcept nogil:
    """np.sort(values)[-k], by Hoare's quickselect, which reorders them."""
    cdef Py_ssize_t low = 0, high = count - 1, left, right
    cdef double middle
    k -= 1
    while low < high:
        middle, left, right = values[k], low, high
        while left <= right:
            while values[left] > middle:
                left += 1
            while values[right] < middle:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left += 1
                right -= 1
        if right < k:
            low = left
        if k < left:
            high = right
    return values[k]


cdef inline double sum_of(const double* x, Py_ssize_t n) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(n):
        total += x[i]
    return total


cdef inline int image(Residual* rows, Entries steps, double* out) except -1 nogil:
    """out = -X[:, columns] @ steps, at the price of the rows' residual"""
    memset(rows.values, 0, rows.size * sizeof(double))
    rows.scalar = 0
    subtract(rows, steps)
    rows.ops.extract(rows, out)
    return 0


cdef inline int subtract(Residual* r, Entries steps) except -1 nogil:
    return r.ops.subtract(r, steps.columns, steps.count, steps.values)


cdef inline int correlate(Residual* r, Entries listed) except -1 nogil:
    """Give the listed columns their correlations as values."""
    return r.ops.dots(r, listed.columns, listed.count, listed.values)


cdef inline Entries no_entries(const Solver* s) noexcept nogil:
    """An empty list with room for every column. It takes the place of the one before."""
    return s.room


cdef inline void push(Entries* entries, int column, double value, bint keeps) noexcept nogil:
    """Append an entry if `keeps`, without a branch."""
    entries.columns[entries.count], entries.values[entries.count] = column, value
    entries.count += keeps

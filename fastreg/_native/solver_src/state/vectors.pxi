"""Small operations on vectors."""


cdef double kth_largest(double* values, Py_ssize_t count, Py_ssize_t k) noexcept nogil:
    """np.sort(values)[-k], by quickselect, which reorders them."""
    cdef Py_ssize_t above, tied
    cdef double a, b, middle
    while count > 1:
        a, b = values[0], values[count - 1]
        middle = max(min(a, b), min(max(a, b), values[count // 2]))
        above = bring_forward(values, count, middle, False)
        if k <= above:
            count = above
            continue
        tied = above + bring_forward(values + above, count - above, middle, True)
        if k <= tied:
            return middle
        values, count, k = values + tied, count - tied, k - tied
    return values[0]


cdef inline Py_ssize_t bring_forward(double* values, Py_ssize_t count, double level,
                                     bint with_ties) noexcept nogil:
    """Put first those above a level, and count them. A branch here could not be predicted."""
    cdef Py_ssize_t i, found = 0
    cdef double value
    for i in range(count):
        value = values[i]
        values[i] = values[found]
        values[found] = value
        found += not value < level if with_ties else value > level
    return found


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

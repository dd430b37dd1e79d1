"""Weighted order statistics."""


cdef struct Ranked:
    double value, weight


cdef double select(Ranked* rows, Py_ssize_t count, double weight) noexcept nogil:
    """The least value with this much weight at or below it, by quickselect."""
    cdef Py_ssize_t less, i, more, start = 0, stop = count
    cdef double middle, below, equal
    while True:
        middle = rows[start + (stop - start) * 618 // 1000].value
        less, i, more, below, equal = start, start, stop, 0, 0
        while i < more:
            if rows[i].value < middle:
                below += rows[i].weight
                rows[i], rows[less] = rows[less], rows[i]
                less, i = less + 1, i + 1
            elif rows[i].value > middle:
                more -= 1
                rows[i], rows[more] = rows[more], rows[i]
            else:
                equal, i = equal + rows[i].weight, i + 1
        if weight <= below and less > start:
            stop = less
        elif weight > below + equal and more < stop:
            start, weight = more, weight - (below + equal)
        else:
            return middle

from libc.string cimport memcpy


cdef struct Block:
    Block* next
    Block** link  # the pointer that points here
    void* start
    size_t size


# Owns allocations until `release`, so that no error path has anything else to free.
cdef struct Pool:
    Block* first


cdef void* allocate(Pool* pool, size_t size) except NULL nogil
cdef void* allocate_zeros(Pool* pool, size_t size) except NULL nogil
cdef int grow(Pool* pool, void* pointer, size_t size) except -1 nogil
cdef void release(Pool* pool) noexcept nogil


cdef inline int reserve(Pool* pool, void* pointer, size_t size) except -1 nogil:
    """Grow the array at *pointer, which may be NULL, to `size` bytes, keeping its contents."""
    cdef Block* data
    memcpy(&data, pointer, sizeof(void*))
    return 0 if data and size <= (data - 1).size else grow(pool, pointer, size)


cdef inline double* doubles(Pool* pool, Py_ssize_t count) except NULL nogil:
    return <double*> allocate(pool, count * sizeof(double))


cdef inline double* zeros(Pool* pool, Py_ssize_t count) except NULL nogil:
    return <double*> allocate_zeros(pool, count * sizeof(double))


cdef inline int* integers(Pool* pool, Py_ssize_t count) except NULL nogil:
    return <int*> allocate(pool, count * sizeof(int))


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t multiple) noexcept nogil:
    return (count + multiple - 1) // multiple * multiple

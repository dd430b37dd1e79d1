"""One call of the solver: its memory, and the arrays that it returns."""

cdef extern from "numpy/arrayobject.h":
    object PyArray_Empty(int ndim, cnp.npy_intp* shape, cnp.dtype dtype, int is_fortran)

cdef Py_ssize_t BULK_BYTES = 4096  # fewer are copied sooner than the GIL is released
cdef Py_ssize_t TAKEN_VALUES = 1 << 18
cdef cnp.dtype INT32 = np.dtype(np.int32), DOUBLE = np.dtype(np.float64)


cdef class Run:
    """The memory of one call on one thread, freed however the call ends."""

    cdef Pool pool
    cdef Host host
    cdef Solver* solver
    cdef Target* targets
    cdef Output out
    cdef double* variances  # of the column of each non-zero in `out`
    cdef Py_ssize_t n_variances

    def __cinit__(self, scheduler, Py_ssize_t threads):
        self.host.scheduler, self.host.threads = <void*> scheduler, threads

    def __dealloc__(self):
        release(&self.pool)
        release(&self.out.pool)
        publish_counts(&self.host)

    cdef int open(self, const Dataset* dataset, const PathOptions* settings) except -1 nogil:
        self.targets = open_targets(dataset, &self.pool)
        self.solver = open_solver(dataset.solved, settings, &self.pool, &self.host)
        return 0

    cdef Target* select(self, const Dataset* dataset, Py_ssize_t t) noexcept nogil:
        select_target(self.targets, dataset, t)
        return self.targets

    cdef int add_variances(self, const Dataset* dataset) except -1 nogil:
        """For the non-zeros since the last call, which must all be of this dataset."""
        cdef Py_ssize_t i, K = dataset.n_vectors
        reserve(&self.out.pool, &self.variances, self.out.n_values * sizeof(double))
        for i in range(self.n_variances, self.out.n_values):
            self.variances[i] = dataset.design.variance[self.out.columns[i] // K]
        self.n_variances = self.out.n_values
        return 0

    cdef tuple finish(self, Py_ssize_t K, bint has_variances):
        """The fields of a `Points`."""
        cdef Output* out = &self.out
        release(&self.pool)
        report(&self.host)
        return (
            copied(out.points, out.n_points, POINT),
            taken(out.columns, out.n_values, INT32),
            taken(out.values, out.n_values, DOUBLE),
            copied(out.intercepts, out.n_points * K, DOUBLE).reshape(-1, K) if K > 1 else None,
            taken(self.variances, out.n_values, DOUBLE) if has_variances else None)


cdef class Owner:
    """The memory behind an array."""

    cdef Pool pool

    def __dealloc__(self):
        release(&self.pool)


cdef cnp.ndarray taken(void* values, cnp.npy_intp count, cnp.dtype dtype):
    """An array of what a pool holds. A large one leaves the pool, as a copy would double it."""
    if count < TAKEN_VALUES:
        return copied(values, count, dtype)
    cdef Owner owner = Owner()
    values = hand_over(values, count * dtype.itemsize, &owner.pool)
    cdef cnp.ndarray array = cnp.PyArray_SimpleNewFromData(1, &count, dtype.type_num, values)
    cnp.set_array_base(array, owner)
    return array


cdef cnp.ndarray copied(const void* values, cnp.npy_intp count, cnp.dtype dtype):
    Py_INCREF(dtype)  # NumPy steals a reference
    cdef cnp.ndarray array = PyArray_Empty(1, &count, dtype, 0)
    cdef Py_ssize_t size = cnp.PyArray_NBYTES(array)
    if size >= BULK_BYTES:
        with nogil:
            memcpy(array.data, values, size)
    elif size:
        memcpy(array.data, values, size)
    return array


def has_suspects(cnp.ndarray records):
    """Whether any of these points calls for a warning. NumPy would slow a small fit by 5%."""
    cdef const Point* point
    cdef Py_ssize_t i
    if records.descr != POINT or records.ndim != 1:
        raise TypeError("records must be a vector of POINT")
    for i in range(records.shape[0]):
        point = <Point*> (records.data + i * records.strides[0])
        if point.separated or not point.converged:
            return True
    return False

"""X prepared once and a solver kept, for a new y at each call from Python, Numba or Cython."""

cimport cython
from cpython.exc cimport PyErr_Clear, PyErr_Occurred
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_New

from .columns cimport Residual
from .solver cimport SAME_COLUMNS, Kept

cdef extern from * nogil:
    """
    #ifdef _MSC_VER
    #include <intrin.h>
    #define take_turn(flag) (!_InterlockedExchange(flag, 1))
    #define end_turn(flag) _InterlockedExchange(flag, 0)
    #else
    #define take_turn(flag) (!__atomic_exchange_n(flag, 1, __ATOMIC_ACQUIRE))
    #define end_turn(flag) __atomic_store_n(flag, 0, __ATOMIC_RELEASE)
    #endif
    """
    bint take_turn(long* flag)
    void end_turn(long* flag)

# Compiled programs hold this and `Handle`, from fastreg/capi.pxd: both may only grow at the end.
cdef enum Status:
    CONVERGED, NOT_CONVERGED, BUSY, BAD_Y_LENGTH, BAD_Y_VALUE, CONSTANT_Y, BAD_ALPHA, BAD_W_LENGTH,
    BAD_W_VALUE, OUT_OF_MEMORY, INTERRUPTED, FAILED

cdef struct Handle:
    int (*solve)(Handle* handle, const double* y, Py_ssize_t stride, Py_ssize_t n, double alpha,
                 double* w, Py_ssize_t size, double* gap) noexcept nogil
    void* owner

REFUSALS = {
    BUSY: (RuntimeError, "this Solver is in use on another thread: give each thread its own"),
    BAD_Y_LENGTH: (ValueError, "y must have one value for each row of the solver's X"),
    BAD_Y_VALUE: (ValueError, "y must hold finite values of at most 1e150 that suit the family"),
    CONSTANT_Y: (ValueError, "y is constant in the rows that count, so there is nothing to fit"),
    BAD_ALPHA: (ValueError, "alpha must be finite and at least 0"),
    BAD_W_LENGTH: (ValueError, "w must have an entry for each column of X, and then the intercept"),
    BAD_W_VALUE: (ValueError, "w is the start, so it must be finite: begin with zeros"),
    OUT_OF_MEMORY: (MemoryError, "the solver could not allocate memory"),
    INTERRUPTED: (KeyboardInterrupt, "the solve was interrupted"),
    FAILED: (ValueError, "y, offset or sample_weight spans too wide a range to compute the loss"),
}
Y_FORM = "y must be a 1-D array of float64: pass np.asarray(y, np.float64), or use solver.fit"
W_FORM = "w must be a writable, contiguous 1-D array of float64"


@cython.final
cdef class Embedded:
    """`design` has a stand-in for y. Row i of y must lie within `limits[:, i]`.

    Squared error takes `shift`, its offset, from y.
    """

    cdef Handle handle
    cdef long is_busy
    cdef Prepared design
    cdef Run run
    cdef PathOptions options
    cdef Dataset unprepared
    cdef tuple borrowed
    cdef Residual rows
    cdef Kept kept
    cdef bint omits, has_offset
    cdef Py_ssize_t n, p
    cdef const double* limits
    cdef const double* shift
    cdef double* y
    cdef double* last  # the w of the last `fit`
    cdef int* every  # column
    cdef int* columns  # these two are the start's
    cdef double* values

    def __init__(self, Prepared design, settings, X, Y, offsets, weights, cnp.ndarray limits,
                 cnp.ndarray shift, bint omits):
        self.design, self.run, self.options = design, Run(None, 1), path_options(settings)
        self.borrowed = settings, X, offsets, weights, limits, shift
        self.handle = Handle(solve=solve_for_handle, owner=<void*> self)
        self.limits, self.shift = <double*> limits.data, <double*> data(shift)
        self.omits, self.has_offset = omits, offsets is not None
        self.n, self.p = len(Y), design.dataset.design.p
        cdef Pool* pool = &self.run.pool
        self.y, self.last = zeros(pool, self.n), zeros(pool, self.p + 1)
        self.columns, self.values = integers(pool, self.p + 1), doubles(pool, self.p + 1)
        bind(&self.unprepared, X, Y, offsets, weights, settings)
        self.run.open(&design.dataset, &self.options)
        self.unprepared.Y = self.run.select(&design.dataset, 0).y = matrix_at(self.y, self.n, 1)
        if design.dataset.design.gram:
            self.every = integers(pool, self.p)
            for j in range(self.p):
                self.every[j] = j
            storage.open_residual(&self.rows, design.dataset.solved,
                                  design.dataset.design.by_rows, pool, &self.run.host)

    @property
    def address(self):
        return <size_t> &self.handle

    def capsule(self):
        """It does not keep this object alive."""
        return PyCapsule_New(&self.handle, "fastreg.Solver", NULL)

    def solve(self, y, double alpha, w):
        if not (is_vector(y) and cnp.PyArray_ISALIGNED(y)):
            raise ValueError(Y_FORM)
        if not (is_vector(w) and cnp.PyArray_ISCARRAY(w)):
            raise ValueError(W_FORM)
        self.take_turn()
        try:
            self.run_on(y, alpha, <double*> data(w), len(w))
            return self.run.out.points.gap, <bint> self.run.out.points.converged
        finally:
            end_turn(&self.is_busy)

    def fit(self, cnp.ndarray y, double alpha, start):
        """The fields of a `Points`, from `start` if it is not None, or else from the last."""
        cdef Output* out = &self.run.out
        self.take_turn()
        try:
            if start is not None:
                memcpy(self.last, data(start), self.p * sizeof(double))
            self.run_on(y, alpha, self.last, self.p + 1)
            return (copied(out.points, 1, POINT), copied(out.columns, out.n_values, INT32),
                    copied(out.values, out.n_values, DOUBLE))
        finally:
            end_turn(&self.is_busy)

    cdef int take_turn(self) except -1:
        return 0 if take_turn(&self.is_busy) else refuse(BUSY)

    cdef int run_on(self, cnp.ndarray y, double alpha, double* w, Py_ssize_t size) except -1:
        cdef int status
        with nogil:
            status = self.refit(y.data, y.strides[0], y.shape[0], alpha, w, size)
        publish_counts(&self.run.host)
        return refuse(status) if status > NOT_CONVERGED else 0

    cdef int refit(self, const char* y, Py_ssize_t stride, Py_ssize_t n, double alpha, double* w,
                   Py_ssize_t size) except -1 nogil:
        """Return a Status. Only a solve that has ended writes to w."""
        if n != self.n or not y:
            return BAD_Y_LENGTH
        if size != self.p + 1 or not w:
            return BAD_W_LENGTH
        if not 0 <= alpha < INFINITY:
            return BAD_ALPHA
        cdef const int* order = self.unprepared.columns
        cdef Solution start = Solution(columns=self.columns, values=self.values, count=0,
                                       intercepts=NULL)
        cdef bint is_finite = fabs(w[self.p]) < INFINITY
        cdef Py_ssize_t j, missing
        for j in range(self.p):
            self.columns[start.count], self.values[start.count] = j, w[order[j] if order else j]
            is_finite &= fabs(self.values[start.count]) < INFINITY
            start.count += self.values[start.count] != 0
        if not is_finite:
            return BAD_W_VALUE
        missing = self.read(y, stride)
        if missing < 0:
            return BAD_Y_VALUE
        if self.is_constant():
            return CONSTANT_Y

        cdef Output* out = &self.run.out
        cdef Kept kept = self.kept
        out.n_points = out.n_values = 0
        self.run.host.unreported_work = 0  # so only a long solve takes the GIL, to hear Ctrl-C
        if missing:
            solve_known_rows(self.unprepared, 0, &self.options, alpha, &start, &self.run.host, out)
        else:
            self.kept = NOTHING
            self.describe()
            resume(self.run.solver, self.run.targets, &start, alpha, kept, out)
            self.kept = SAME_COLUMNS
        memset(w, 0, self.p * sizeof(double))
        for j in range(out.n_values):
            w[order[out.columns[j]] if order else out.columns[j]] = out.values[j]
        w[self.p] = out.points.intercept
        return CONVERGED if out.points.converged else NOT_CONVERGED

    cdef Py_ssize_t read(self, const char* given, Py_ssize_t stride) noexcept nogil:
        """Copy y. Return how many values are missing and may be, or -1 if one is refused."""
        cdef Py_ssize_t i, n = self.n, missing = 0
        cdef const double* limits = self.limits
        cdef double* y = self.y
        cdef double value
        for i in range(n):
            y[i] = value = (<const double*> (given + i * stride))[0]
            if not limits[i] <= value <= limits[n + i]:
                if value == value or not self.omits:
                    return -1
                missing += 1
        if self.shift:
            storage.add_multiple(self.shift, -1, n, y)
        return missing

    cdef bint is_constant(self) noexcept nogil:
        """Whether y is missing, or the intercept or an infinite one would fit all of it."""
        cdef const double* weights = self.unprepared.weights
        cdef Py_ssize_t i, first = -1
        for i in range(self.n):
            if self.y[i] == self.y[i] and not (weights and weights[i] == 0):
                if first < 0:
                    first = i
                elif self.y[i] != self.y[first]:
                    return False
        if first < 0 or self.unprepared.design.has_intercept and not self.has_offset:
            return True
        return self.y[first] == self.limits[first] or self.y[first] == self.limits[self.n + first]

    cdef int describe(self) except -1 nogil:
        """Give the Gram form y's products with the columns."""
        cdef Target* target = self.run.targets
        cdef Residual* rows = &self.rows
        if rows.ops:
            rows.ops.reset(rows, target)
            rows.ops.dots(rows, self.every, self.p, target.xy)
            target.square = rows.ops.square(rows)
        return 0


cdef inline bint is_vector(array) noexcept:
    return (cnp.PyArray_Check(array) and cnp.PyArray_NDIM(array) == 1
            and cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT64 and cnp.PyArray_ISNOTSWAPPED(array)
            and (cnp.PyArray_CheckExact(array) or not hasattr(array, "mask")))


cdef int refuse(int status) except -1:
    kind, message = REFUSALS[status]
    raise kind(message)


cdef int solve_for_handle(Handle* handle, const double* y, Py_ssize_t stride, Py_ssize_t n,
                          double alpha, double* w, Py_ssize_t size, double* gap) noexcept nogil:
    if not take_turn(&(<Embedded> handle.owner).is_busy):
        return BUSY
    cdef int status = (<Catching> refit_for_handle)(handle, y, stride, n, alpha, w, size)
    if status < 0:
        with gil:
            status = take_error()
    if status <= NOT_CONVERGED and gap:
        gap[0] = (<Embedded> handle.owner).run.out.points.gap
    end_turn(&(<Embedded> handle.owner).is_busy)
    return status


# Cython catches errors only with the GIL, so the call is made as one that raises none.
ctypedef int (*Catching)(Handle* handle, const double* y, Py_ssize_t stride, Py_ssize_t n,
                         double alpha, double* w, Py_ssize_t size) noexcept nogil


cdef int refit_for_handle(Handle* handle, const double* y, Py_ssize_t stride, Py_ssize_t n,
                          double alpha, double* w, Py_ssize_t size) except -1 nogil:
    return (<Embedded> handle.owner).refit(<const char*> y, stride, n, alpha, w, size)


cdef int take_error() noexcept:
    cdef PyObject* kind = PyErr_Occurred()
    cdef int status = (OUT_OF_MEMORY if kind == <PyObject*> MemoryError
                       else FAILED if kind == <PyObject*> ValueError else INTERRUPTED)
    PyErr_Clear()
    return status

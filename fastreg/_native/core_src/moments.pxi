"""The second moments of rows, and their weighted sums."""


def is_rounding(cnp.ndarray means, cnp.ndarray variances, double count):
    """For each column of `count` rows, whether it is constant but for rounding."""
    means, variances = np.ascontiguousarray(means, float), np.ascontiguousarray(variances, float)
    cdef cnp.ndarray found = np.empty(len(means), bool)
    cdef Py_ssize_t j
    for j in range(means.shape[0]):
        found.data[j] = storage.is_rounding((<double*> means.data)[j],
                                            (<double*> variances.data)[j], count)
    return found


cdef cnp.ndarray zeros_to_fill(shape, Host* host):
    """np.zeros would fault each page twice, and np.full not hear Ctrl-C for gigabytes."""
    cdef cnp.ndarray array = np.empty(shape)
    cdef Py_ssize_t start = 0, piece, size = cnp.PyArray_NBYTES(array)
    with nogil:
        while start < size:
            piece = min(size - start, <Py_ssize_t> REPORT_WORK)
            memset(array.data + start, 0, piece)
            spend(host, piece)
            start += piece
    return array


def dense_moments(X, cnp.ndarray Y, index, cnp.ndarray weights, scheduler):
    """The origin, offset, xx, yx and yy of Moments. `weights` are those of the indexed rows."""
    cdef Source x = as_source(X), y = as_source(Y)
    shapes = x.p + y.p, x.p + y.p, (x.p, x.p), (y.p, x.p), y.p
    cdef Run run = Run(scheduler, 1)
    arrays = tuple([zeros_to_fill(shape, &run.host) for shape in shapes])
    cdef Covariance moments = as_covariance(arrays)
    cdef Weighting rows
    if index is not None:
        index = np.ascontiguousarray(index, np.int32)
    cdef Py_ssize_t count = x.n if index is None else len(index)
    if count:
        choose_rows(&rows, &run.pool, <int*> data(index), <double*> data(weights), count)
        with nogil:
            storage.accumulate(&x, &y, &rows, &run.host, &moments)
    return arrays


def sparse_gram(by_columns, by_rows, Py_ssize_t n_rows, scheduler):
    """X.T @ X, given X both as CSC and as CSR, each in the form that `bind` takes."""
    cdef Compressed columns = as_compressed(by_columns, n_rows)
    cdef Py_ssize_t p = len(by_columns[2]) - 1
    cdef Compressed rows = as_compressed(by_rows, p)
    cdef Run run = Run(scheduler, 1)
    cdef cnp.ndarray gram = zeros_to_fill((p, p), &run.host)
    with nogil:
        storage.sparse_gram(&columns, &rows, <double*> gram.data, &run.pool, &run.host)
    return gram


def blend(double a_share, cnp.ndarray a, double b_share, cnp.ndarray b, cnp.ndarray left,
          cnp.ndarray right):
    """a_share * a + b_share * b + outer(left, right), for C-contiguous float64 arrays"""
    cdef cnp.ndarray out = np.empty_like(a)
    with nogil:
        storage.blend(a_share, <double*> a.data, b_share, <double*> b.data, <double*> left.data,
                          left.shape[0], <double*> right.data, right.shape[0], <double*> out.data)
    return out

"""A loss, for Python code that has η already."""


cdef class RowLoss:
    """A sum over these rows, with their weights as given. Each line of `etas` is one η.

    `intercept`, `magnitude` and `is_degenerate` are those of `Loss.open`, if the weights sum to 1.
    Squared error has no `name`, and only `scores`.
    """

    cdef Pool pool
    cdef const Loss* loss
    cdef Response d
    cdef Sample rows
    cdef double* residual
    cdef tuple borrowed
    cdef readonly double intercept, magnitude, unit
    cdef readonly Py_ssize_t n
    cdef readonly bint is_degenerate, has_counts

    def __init__(self, str name, double parameter, y, weights, Py_ssize_t K):
        cdef Py_ssize_t n = len(y)
        self.borrowed = y, weights = np.require(y, float, "FA"), np.require(weights, float, "CA")
        self.loss, self.residual = loss_named(name), doubles(&self.pool, (4 * n + 1) * K)
        self.n = self.d.n = self.rows.n = n
        self.d.K, self.rows.K, self.d.pool = K, K, &self.pool
        self.d.y = self.rows.y = <double*> data(y)
        self.d.weights = self.rows.weights = <double*> data(weights)
        self.d.parameter, self.d.unit, self.rows.mean = parameter, 1, self.residual + n * K
        self.residual[0] = 0
        self.is_degenerate = self.loss != NULL and self.loss.open(&self.d, self.residual)
        self.has_counts = self.loss != NULL and self.loss.has_counts
        self.intercept, self.magnitude, self.unit = self.residual[0], self.d.magnitude, self.d.unit

    def __dealloc__(self):
        release(&self.pool)

    def scores(self, etas, metric="deviance"):
        """The deviance, the squared error and the metric, (3, len(etas))."""
        cdef const double[:, ::1] eta = np.require(etas, float, "CA")
        cdef double[:, ::1] out = np.empty((3, len(etas)))
        cdef Metric kind = METRICS.index(metric)
        cdef Link link = self.loss.link if self.loss else IDENTITY
        cdef Py_ssize_t t
        with nogil:
            if kind == AUC or kind == CONCORDANCE:
                list_pairs(&self.rows, kind, &self.pool)
            for t in range(eta.shape[0]):
                if self.loss:
                    out[0, t] = 2 * self.loss.evaluate(&self.d, &eta[t, 0], self.residual)
                else:
                    out[0, t] = mean_error(&self.rows, IDENTITY, &eta[t, 0], True)
                score_eta(&self.rows, link, kind, &eta[t, 0], &out[0, t], out.shape[1])
        return out.base

    def curvatures(self, double[:, ::1] etas):
        """Replace each η by the loss's second derivatives there."""
        cdef Py_ssize_t t
        with nogil:
            for t in range(etas.shape[0]):
                self.loss.evaluate(&self.d, &etas[t, 0], self.residual)
                self.loss.curvature(&self.d, &etas[t, 0])
        return etas.base

    def try_steps(self, double[:, ::1] etas, const double[:, ::1] changes,
                  const double[::1] lengths, const double[:, ::1] curvatures,
                  const Py_ssize_t[::1] curvature_of, double slack):
        """Evaluate each η + length · change, and replace η by the weighted residual there.

        Return the losses; their Fenchel gaps at θ = residual(η) - curvature · change; and the most
        that θ moves a row by, as a change in η. Where θ is within `slack` of the residual, that is
        rounding. Without `changes`, each η is evaluated as it is.
        """
        cdef Py_ssize_t t, i, n = self.d.n
        cdef double[:, ::1] out = np.zeros((3, etas.shape[0]))
        cdef double* residual = self.residual
        cdef double* theta = residual + 2 * n
        cdef double* own = residual + 3 * n
        cdef double* eta
        cdef double shift, move
        cdef DualPoint at = DualPoint(theta=theta, change=NULL, t=1, eta=NULL, residual=residual)
        with nogil:
            for t in range(etas.shape[0]):
                at.eta = eta = &etas[t, 0]
                out[0, t], move = self.loss.evaluate(&self.d, eta, residual), 0
                if changes is not None:
                    self.loss.curvature(&self.d, own)
                    for i in range(n):
                        shift = curvatures[curvature_of[t], i] * changes[t, i]
                        theta[i], eta[i] = residual[i] - shift, eta[i] + lengths[t] * changes[t, i]
                        move = max(move, fabs(shift / own[i] if own[i] else changes[t, i]))
                    out[0, t] = self.loss.evaluate(&self.d, eta, residual)
                    for i in range(n):
                        if fabs(theta[i] - residual[i]) <= slack:
                            theta[i] = residual[i]
                    out[1, t], out[2, t] = self.loss.fenchel_gap(&self.d, &at), move
                simd.centre(residual, 0, 0, self.d.weights, 0, n, eta)
        return out.base

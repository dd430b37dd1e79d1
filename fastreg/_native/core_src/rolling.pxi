"""The elastic net on each window of a series, from moments that slide with it.

Each sum of squares keeps count of the rounding that it has gathered, its wear, which goes into the
gap. Past a limit, the moments are taken from the rows again.
"""

from libc.float cimport DBL_EPSILON

from .solver cimport NEW_COLUMNS

cdef double MOST_WEAR = 4096  # in squared units of rounding, and two more for each row in a window


@cython.final
cdef class Window:
    """X is row-major. A `length` of 0 expands."""

    cdef Run run  # whose pool holds what was last made from the rows
    cdef PathOptions options
    cdef tuple borrowed
    cdef const double* X
    cdef const double* y
    cdef const double* weights
    cdef Py_ssize_t n, p, length
    cdef double alpha, forget
    cdef bint has_intercept, slides
    cdef Dataset dataset
    cdef Kept kept
    cdef Py_ssize_t now  # the last row of the window that the moments describe, or -1
    cdef Py_ssize_t latest  # the last of those that has weight, from which ages count
    cdef double weight, weight_wear, most_wear
    cdef storage.Slide sums
    cdef Solution start

    def __init__(self, settings, cnp.ndarray X, cnp.ndarray y, cnp.ndarray weights,
                 Py_ssize_t length, double forget, scheduler):
        self.run, self.options = Run(scheduler, 1), path_options(settings)
        self.borrowed = settings, X, y, weights, scheduler
        self.X, self.y, self.weights = <double*> X.data, <double*> y.data, <double*> weights.data
        self.n, self.p, self.length, self.forget = X.shape[0], X.shape[1], length, forget
        self.alpha, self.has_intercept, self.now = settings.alphas[0], settings.fit_intercept, -1
        self.slides = self.alpha > 0 and storage.is_on(storage.GRAM) and self.p <= min(
            TINY_GRAM + SLIDING_COLUMNS * (length or self.n), MAX_GRAM)
        cdef Py_ssize_t width = storage.round_up(self.p + 1, 8)
        cdef double* room = zeros(&self.run.out.pool, 7 * width)
        cdef storage.Slide* sums = &self.sums
        sums.p, sums.width, self.start.values = self.p, width, room + 6 * width
        sums.mean, sums.rest, sums.square = room, room + width, room + 2 * width
        sums.wear, sums.added, sums.removed = room + 3 * width, room + 4 * width, room + 5 * width
        self.start.columns = integers(&self.run.out.pool, width)

    def roll(self, cnp.ndarray wanted, cnp.ndarray counts, Py_ssize_t horizon, cnp.ndarray coef,
             cnp.ndarray prediction, cnp.ndarray records):
        """Fill the rows that are `wanted`. `coef` starts as zeros. `counts` are of weighted rows."""
        cdef Output* out = &self.run.out
        cdef Py_ssize_t t, i
        with nogil:
            for t in range(self.n):
                if wanted.data[t]:
                    self.solve(t, (<int64_t*> counts.data)[t])
                    (<Point*> records.data)[t] = out.points[0]
                    for i in range(out.n_values):
                        (<double*> coef.data)[t * self.p + out.columns[i]] = out.values[i]
                    if t + horizon < self.n:
                        (<double*> prediction.data)[t + horizon] = self.predict(t + horizon)
                self.run.host.finished += 1
            report(&self.run.host)

    cdef int solve(self, Py_ssize_t t, Py_ssize_t count) except -1 nogil:
        cdef Output* out = &self.run.out
        self.start.count = out.n_values
        if out.n_values:
            memcpy(<int*> self.start.columns, out.columns, out.n_values * sizeof(int))
            memcpy(<double*> self.start.values, out.values, out.n_values * sizeof(double))
        if self.slides:
            if not (0 <= self.now == t - 1 and self.slide(t, count)):
                self.read_rows(t, True)
            self.now = t
            self.solve_as_it_stands()
            if self.is_certified():
                return 0
        self.now = -1
        self.read_rows(t, False)
        return self.solve_as_it_stands()

    cdef int solve_as_it_stands(self) except -1 nogil:
        self.run.out.n_points = self.run.out.n_values = 0
        resume(self.run.solver, self.run.targets, &self.start, self.alpha, self.kept, &self.run.out)
        self.kept = NEW_COLUMNS
        return spend(&self.run.host, 5000 + self.p * self.p)

    cdef bint is_certified(self) noexcept nogil:
        """Add the moments' rounding to the gap, and return whether that still meets tol."""
        cdef Output* out = &self.run.out
        cdef const double* square = self.sums.square
        cdef double scale = sqrt(square[self.p])
        cdef Py_ssize_t i
        for i in range(out.n_values):
            scale += fabs(out.values[i]) * sqrt(square[out.columns[i]])
        out.points.gap += DBL_EPSILON * sqrt(self.most_wear) * scale * scale
        return out.points.converged and 2 * out.points.gap <= self.options.tol * square[self.p]

    cdef double predict(self, Py_ssize_t row) noexcept nogil:
        """From the means, since the intercept of a column near 1e9 has lost those digits."""
        cdef const Weighting* rows = &self.dataset.design.weighting
        cdef const Output* out = &self.run.out
        cdef const double* x = self.X + row * self.p
        cdef double total = 0
        cdef Py_ssize_t i, j
        for i in range(out.n_values):
            j = out.columns[i]
            total += (x[j] - rows.centre[j] - rows.centre_rest[j]) * out.values[i]
        return self.run.targets.centre + total

    cdef inline double aged(self, Py_ssize_t row) noexcept nogil:
        return self.weights[row] * (self.forget ** <double> (self.latest - row)
                                    if self.forget < 1 and self.weights[row] else 1)

    cdef int read_rows(self, Py_ssize_t t, bint for_sliding) except -1 nogil:
        """Open a solver on the window that ends at row t: on its moments alone, or as `fit` does."""
        cdef Py_ssize_t i, first = max(t - self.length + 1, 0) if self.length else 0
        cdef Py_ssize_t count = t + 1 - first
        cdef Dataset* dataset = &self.dataset
        cdef Pool* pool = &self.run.pool
        release(pool)
        memset(dataset, 0, sizeof(Dataset))
        cdef double* weights = doubles(pool, count)
        self.latest, self.weight, self.kept = t, 0, NOTHING
        while not self.weights[self.latest]:
            self.latest -= 1
        for i in range(count):
            weights[i] = self.aged(first + i)
            self.weight += weights[i]
        dataset.design.dense = matrix_at(self.X + first * self.p, count, self.p)
        dataset.design.p, dataset.design.has_intercept = self.p, self.has_intercept
        dataset.Y, dataset.weights = matrix_at(self.y + first, count, 1), weights
        dataset.n_rows, dataset.n_vectors, dataset.y_width = count, 1, 1
        if for_sliding:
            dataset.design.n_vectors, dataset.solved = 1, &dataset.design
            choose_rows(&dataset.design.weighting, pool, NULL, weights, count)
            storage.form_gram(&dataset.design, &dataset.Y, &dataset.moments, pool, &self.run.host)
        else:
            prepare(dataset, 0, False, pool, &self.run.host)
        self.run.open(dataset, &self.options)
        self.run.select(dataset, 0)
        if for_sliding:
            self.adopt_moments()
        return 0

    cdef void adopt_moments(self) noexcept nogil:
        cdef const Covariance* moments = &self.dataset.moments
        cdef storage.Slide* sums = &self.sums
        cdef Py_ssize_t j, p = self.p
        for j in range(p + 1):
            sums.square[j] = moments.xx[j * p + j] if j < p else self.run.targets.square
            sums.wear[j] = 1
            if self.has_intercept:
                sums.mean[j] = moments.origin[j] + moments.offset[j]
                sums.rest[j] = (moments.origin[j] - sums.mean[j]) + moments.offset[j]
        for j in range(p):  # a column that is constant now may not stay so, and must be screened
            self.dataset.design.drift_norm[j] = 1
        sums.gram, sums.xy = moments.xx, self.run.targets.xy
        self.weight_wear = self.most_wear = 1
        self.dataset.design.weighting.centre = sums.mean
        self.dataset.design.weighting.centre_rest = sums.rest

    cdef bint slide(self, Py_ssize_t t, Py_ssize_t count) noexcept nogil:
        """Take in row t, and drop the oldest. Return whether the moments are still sound."""
        cdef Py_ssize_t j, p = self.p, oldest = t - self.length if 0 < self.length <= t else t
        cdef double entering = self.weights[t], before = self.weight
        if entering:
            before *= self.forget ** <double> (t - self.latest) if self.forget < 1 else 1
            self.latest = t
        cdef double leaving = self.aged(oldest) if oldest < t else 0
        cdef double peak = before + entering, after = peak - leaving
        if not after > 0:
            return False
        cdef storage.Slide* sums = &self.sums
        sums.kept, sums.share_in, sums.share_out = before / after, entering / peak, leaving / after
        if self.has_intercept:
            sums.root_in = sqrt(sums.share_in * sums.kept)
            sums.root_out = sqrt(sums.share_out * peak / after)
        else:
            sums.root_in, sums.root_out = sqrt(entering / after), sqrt(sums.share_out)
            sums.share_in = sums.share_out = 0
        memcpy(sums.added, self.X + t * p, p * sizeof(double))
        memcpy(sums.removed, self.X + oldest * p, p * sizeof(double))
        sums.added[p], sums.removed[p] = self.y[t], self.y[oldest]
        self.weight = after
        self.weight_wear = sums.kept ** 2 * self.weight_wear + (peak / after) ** 2
        self.most_wear = max(simd.slide(sums), self.weight_wear)
        if not self.most_wear < MOST_WEAR + 2 * count:
            return False
        cdef Weighting* rows = &self.dataset.design.weighting
        memcpy(rows.square, sums.square, p * sizeof(double))
        for j in range(p):
            if rows.square[j] < 1e-28 * sums.mean[j] * sums.mean[j] and storage.is_rounding(
                    sums.mean[j], rows.square[j], count):
                rows.square[j] = 0
        self.run.targets.square, self.run.targets.centre = sums.square[p], sums.mean[p]
        rows.count = count
        return True

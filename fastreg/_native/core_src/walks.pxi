"""Walk a fold's paths down their grids, and score each point on the held-out rows."""

# A path has left its flat start once it explains what a column of noise would, or this share.
cdef double FLAT_SHARE = 0.01
# A fit moves if a step explains this share of one row's deviance.
cdef double LEAST_MOVE = 0.01


cdef struct Mark:  # a place in an Output
    Py_ssize_t point, value


cdef struct Missed:
    int64_t target
    Point point


cdef struct Fold:
    Pool pool  # what only the walk needs
    Host host
    PathOptions options
    Metric metric
    Link link
    bint by_link  # false only for squared error, which the storages measure themselves
    const double* shares
    Py_ssize_t n_shares, n_fits  # 2 fits where some share needs the unpenalised refit
    const double* grids
    Py_ssize_t first, width

    const Dataset* train
    Solver* solver
    Target* target
    Sample test, fitted, both  # the last two for Cox
    const Fold* earlier
    Fold* follower  # which scores these fits on its own test rows,
    const Fold* leader  # and so solves nothing
    Solution start
    double* blended
    double* gains  # by point: the share of the null fit's training deviance that it explains
    double null_r2

    double* scores  # (targets, shares, 3, width)
    double* links  # (targets, width, fits, K, n). Unless NULL, only each path's last point is kept
    Output fits[2]
    Mark* starts  # (targets, 2)
    Mark* ends  # of each target's last penalised point
    Missed* missed
    Py_ssize_t n_missed


cdef class FoldWalk:
    """One fold's paths for the targets from `first`, which `walk_folds` solves.

    `grids` has a row for each, padded with NaN, that starts with inf for the null fit. `scores` has
    the shape (targets, shares, 3, alphas), and holds the deviance, the mse and the metric. For Cox,
    `both` has the training and test rows together. Paths go on from the ends of an `earlier` walk.
    """

    cdef Fold fold
    cdef tuple borrowed
    cdef readonly cnp.ndarray scores
    cdef readonly bint keeps_links
    cdef cnp.ndarray links
    cdef Py_ssize_t count, n_coefficients, K

    def __init__(self, Prepared train, Prepared test, Prepared both, settings,
                 cnp.ndarray shares, metric, bint keeps_links, Py_ssize_t first, cnp.ndarray grids,
                 FoldWalk earlier, scheduler):
        cdef Fold* f = &self.fold
        self.borrowed = train, test, both, settings, shares, grids, earlier, scheduler
        self.count, self.keeps_links = grids.shape[0], keeps_links
        self.n_coefficients, self.K = train.dataset.solved.p, settings.n_vectors
        f.host.scheduler, f.host.threads = <void*> scheduler, 1
        f.options = path_options(settings)
        f.options.max_features, f.options.reach = self.n_coefficients, SMALL_SCALES
        f.options.needs_optimum = False
        f.metric = METRICS.index(metric)
        f.link = f.options.loss.link if f.options.loss else IDENTITY
        f.by_link = keeps_links or f.options.loss != NULL or f.metric == MAE
        f.shares, f.n_shares = <double*> shares.data, shares.shape[0]
        f.n_fits = 1 + (simd.maximum(f.shares, f.n_shares) > 0)
        f.grids, f.first, f.width = <double*> grids.data, first, grids.shape[1]
        f.train, f.test.dataset = &train.dataset, &test.dataset
        f.both.dataset = NULL if both is None else &both.dataset
        f.earlier = NULL if earlier is None else &earlier.fold
        self.scores = np.empty((self.count, f.n_shares, 3, f.width))
        if keeps_links:
            self.links = np.empty(
                (self.count, f.width, f.n_fits, self.K * test.dataset.design.weighting.count))
        f.scores, f.links = <double*> self.scores.data, <double*> data(self.links)
        f.starts = <Mark*> allocate_zeros(&f.fits[0].pool, 3 * self.count * sizeof(Mark))
        f.ends = f.starts + 2 * self.count

    def __dealloc__(self):
        release(&self.fold.pool)
        release(&self.fold.fits[0].pool)
        release(&self.fold.fits[1].pool)
        publish_counts(&self.fold.host)

    def lead(self, FoldWalk follower):
        """Let a walk of the same training rows and grids score these fits. Neither can `pick`."""
        self.fold.follower, follower.fold.leader = &follower.fold, &self.fold

    def missed(self):
        """The fits that call for a warning, each with its target; or None."""
        if not self.fold.n_missed:
            return None
        cdef cnp.ndarray targets = np.empty(self.fold.n_missed, np.int64)
        cdef cnp.ndarray records = np.empty(self.fold.n_missed, POINT)
        cdef Py_ssize_t i
        for i in range(self.fold.n_missed):
            (<int64_t*> targets.data)[i] = self.fold.missed[i].target
            (<Point*> records.data)[i] = self.fold.missed[i].point
        return targets, records

    def pick(self, const int64_t[::1] places, double share):
        """A row for each target, of the relaxed fit at its place in the grid, or 0 if negative.

        It holds η on the test rows if links are kept; otherwise coefficients, then K intercepts.
        """
        cdef Fold* f = &self.fold
        cdef Py_ssize_t t, v, i, p = self.n_coefficients
        cdef Py_ssize_t size = self.links.shape[3] if f.links else p + self.K
        cdef cnp.ndarray picked = np.zeros((self.count, size))
        cdef double* out
        cdef const double* links
        cdef double weight
        cdef Mark mark
        cdef Solution at
        for t in range(self.count):
            out = <double*> picked.data + t * size
            for v in range(f.n_fits):
                weight = share if v else 1 - share
                if not weight or places[t] < 0:
                    continue
                if f.links:
                    links = f.links + ((t * f.width + places[t]) * f.n_fits + v) * size
                    for i in range(size):
                        out[i] += weight * links[i]
                    continue
                mark = f.starts[2 * t + v]
                for i in range(places[t]):
                    mark.value += f.fits[v].points[mark.point].n_nonzero
                    mark.point += 1
                at = solution_at(f.fits + v, mark, self.K)
                for i in range(at.count):
                    out[at.columns[i]] += weight * at.values[i]
                for i in range(self.K):
                    out[p + i] += weight * at.intercepts[i]
        return picked


def walk_folds(list walks, Py_ssize_t patience, scheduler, Py_ssize_t n_panels=1):
    """Solve walks on the same grids. With `patience` they keep step, on the scheduler's threads.

    They may be several panels of equal size, one after another, each with a patience of its own.
    """
    cdef FoldWalk walk = walks[0]
    cdef Py_ssize_t t, k, length, count = walk.count, n_folds = len(walks)
    cdef Run run = Run(scheduler, scheduler.threads if patience and n_folds > 1 else 1)
    cdef Fold** folds = <Fold**> allocate(&run.pool, n_folds * sizeof(Fold*))
    cdef Py_ssize_t n_waiting = n_panels * walk.fold.n_shares
    cdef Waiting* waiting = <Waiting*> allocate(&run.pool, n_waiting * sizeof(Waiting))
    for k in range(n_folds):
        folds[k] = &(<FoldWalk> walks[k]).fold
    cdef Stage stage = Stage(folds=folds, n_folds=n_folds, t=0, start=0, stop=0)
    with nogil:
        for k in range(n_folds):
            open_fold(folds[k], count)
        for t in range(count):
            length = count_numbers(folds[0].grids + t * folds[0].width, folds[0].width)
            if length < 2:
                continue
            stage.t, stage.start, stage.stop = t, 0, length
            if patience:
                walk_patiently(&stage, length, n_panels, patience, waiting, &run.host)
            else:
                walk_stage(&stage, &run.host)
            folds[0].host.finished += n_folds
        for k in range(n_folds):
            release(&folds[k].pool)
        report(&folds[0].host)
    for walk in walks:
        walk.borrowed = None


cdef struct Stage:  # the points from start to stop of target t, in every fold
    Fold** folds
    Py_ssize_t n_folds, t, start, stop


cdef struct Waiting:
    double best
    Py_ssize_t since
    double release  # larger alphas hold back a column on a small scale, and do not count


cdef int walk_stage(const Stage* stage, Host* host) except -1 nogil:
    cdef Py_ssize_t k
    if host.threads > 1:
        with gil:
            walk_on_threads(stage, <object> host.scheduler)
        return 0
    for k in range(stage.n_folds):
        advance_fold(stage.folds[k], stage)
    return 0


cdef walk_on_threads(const Stage* stage, scheduler):
    def advance(Py_ssize_t k):
        with nogil:
            advance_fold(stage.folds[k], stage)

    scheduler.map(advance, range(stage.n_folds))


cdef int walk_patiently(Stage* stage, Py_ssize_t length, Py_ssize_t n_panels, Py_ssize_t patience,
                        Waiting* waiting, Host* host) except -1 nogil:
    """Each stage goes to the first point at which the walk could end, so none is solved in vain."""
    cdef Py_ssize_t i, r, ahead = patience + 2, n_shares = stage.folds[0].n_shares
    cdef Stage panel
    for r in range(n_panels * n_shares):
        waiting[r] = Waiting(best=INFINITY, since=0, release=INFINITY)
    while ahead and stage.start < length:
        stage.stop = min(stage.start + ahead, length)
        walk_stage(stage, host)
        ahead = 0
        for r in range(n_panels * n_shares):
            panel = stage[0]
            panel.n_folds //= n_panels
            panel.folds += r // n_shares * panel.n_folds
            for i in range(max(stage.start, 1), stage.stop):
                judge_point(&panel, r % n_shares, i, patience, waiting + r)
            if waiting[r].since < patience:
                ahead = min(ahead or patience, patience - waiting[r].since)
        stage.start = stage.stop
    return 0


cdef int judge_point(const Stage* stage, Py_ssize_t r, Py_ssize_t i, Py_ssize_t patience,
                     Waiting* waiting) except -1 nogil:
    cdef double deviance = 0, gain = 0, earlier = 0, released
    cdef double* scores
    cdef Fold* f = stage.folds[0]
    cdef double alpha = f.grids[stage.t * f.width + i]
    cdef Py_ssize_t k, n = stage.n_folds
    for k in range(n):
        f = stage.folds[k]
        scores = scores_of(f, stage.t, r) + i
        if waiting.since == patience:  # only another share still walks
            scores[0] = scores[f.width] = scores[2 * f.width] = NAN
        deviance += scores[0]
        gain, earlier = gain + fitter(f).gains[i], earlier + fitter(f).gains[i - 1]
    cdef bint moves = is_moving(gain / n, earlier / n, stage.folds[0].train.design.weighting.count)
    # A stage ends where patience can, so the solvers stand at this alpha.
    for k in range(n if runs_out(waiting, patience, alpha, deviance, moves) else 0):
        released = release_alpha(fitter(stage.folds[k]).solver, alpha, False)
        if released < INFINITY:
            waiting.since, waiting.release = 0, released
            break
    return 0


cdef bint runs_out(Waiting* waiting, Py_ssize_t patience, double alpha, double deviance,
                   bint moves) noexcept nogil:
    """Count one more alpha. Return whether it is the last that patience allows."""
    if deviance < waiting.best:
        waiting.best, waiting.since = deviance, 0
    elif waiting.since < patience and alpha <= waiting.release and moves:
        waiting.since += 1
        return waiting.since == patience
    return False


cdef bint is_moving(double gain, double earlier, double n_rows) noexcept nogil:
    """Whether an alpha counts against patience, by the shares of deviance that it and the last
    explain on the training rows.
    """
    return gain > min(FLAT_SHARE, 1 / n_rows) and gain - earlier > LEAST_MOVE * (1 - gain) / n_rows


def count_walked(alphas, deviances, gains, double n_rows, Py_ssize_t patience, release):
    """How many points of whole paths a patient walk would have solved."""
    cdef Waiting waiting = Waiting(best=INFINITY, since=0, release=INFINITY)
    for i, alpha in enumerate(alphas):
        moves = is_moving(gains[i], gains[i - 1] if i else 0, n_rows)
        if runs_out(&waiting, patience, alpha, deviances[i], moves):
            waiting.since, waiting.release = 0, release(alpha)
            if waiting.release == INFINITY:
                return i + 1
    return len(alphas)


cdef inline const Fold* fitter(const Fold* f) noexcept nogil:
    return f.leader if f.leader else f


cdef inline double* scores_of(const Fold* f, Py_ssize_t t, Py_ssize_t r) noexcept nogil:
    return f.scores + (t * f.n_shares + r) * 3 * f.width


cdef inline Solution solution_at(const Output* out, Mark mark, Py_ssize_t K) noexcept nogil:
    return Solution(columns=out.columns + mark.value, values=out.values + mark.value,
                    count=out.points[mark.point].n_nonzero,
                    intercepts=out.intercepts + K * mark.point)


cdef inline Mark end_of(const Output* out) noexcept nogil:
    return Mark(point=out.n_points, value=out.n_values)


cdef inline void move_end(Output* out, Mark mark) noexcept nogil:
    out.n_points, out.n_values = mark.point, mark.value


cdef int open_fold(Fold* f, Py_ssize_t n_targets) except -1 nogil:
    cdef Py_ssize_t i
    for i in range(n_targets * f.n_shares * 3 * f.width):
        f.scores[i] = NAN
    if not f.leader:
        f.gains = doubles(&f.pool, f.width)
        f.target = open_targets(f.train, &f.pool)
        f.solver = open_solver(f.train.solved, &f.options, &f.pool, &f.host)
    open_sample(&f.test, f.test.dataset, &f.options, f.by_link, &f.pool, &f.host)
    if f.both.dataset:
        open_sample(&f.both, f.both.dataset, &f.options, True, &f.pool, &f.host)
        open_sample(&f.fitted, f.train, &f.options, True, &f.pool, &f.host)
    return 0


cdef int begin_fold(Fold* f, Py_ssize_t t) except -1 nogil:
    cdef const double* grid = f.grids + t * f.width
    f.starts[2 * t], f.starts[2 * t + 1] = end_of(f.fits), end_of(f.fits + 1)
    if f.earlier:
        f.start = solution_at(f.earlier.fits, f.earlier.ends[t], f.train.n_vectors)
    select_target(f.target, f.train, f.first + t)
    begin_path(f.solver, f.target, grid, count_numbers(grid, f.width),
               &f.start if f.start.count else NULL)
    if f.follower:
        start_samples(f.follower, t)
    return start_samples(f, t)


cdef int start_samples(Fold* f, Py_ssize_t t) except -1 nogil:
    start_sample(&f.test, f.first + t)
    if f.both.dataset:
        start_sample(&f.both, f.first + t)
        start_sample(&f.fitted, f.first + t)
    if f.metric == AUC or f.metric == CONCORDANCE:
        list_pairs(&f.test, f.metric, &f.pool)
    return 0


cdef int advance_fold(Fold* f, const Stage* stage) except -1 nogil:
    cdef Py_ssize_t i, v, t = stage.t
    cdef Mark marks[2]
    cdef Mark end
    cdef Solution solutions[2]
    cdef const Point* point
    if f.leader:
        return 0
    if not stage.start:
        begin_fold(f, t)
    for i in range(stage.start, stage.stop):
        for v in range(f.n_fits):
            if f.links or f.follower:  # then no point is wanted again
                move_end(f.fits + v, f.starts[2 * t + v])
            marks[v] = end_of(f.fits + v)
        advance_path(f.solver, f.fits)
        f.ends[t], point = marks[0], f.fits[0].points + marks[0].point
        if not i:
            f.null_r2 = point.r2
        f.gains[i] = (point.r2 - f.null_r2) / (1 - f.null_r2) if f.null_r2 < 1 else 0
        if f.n_fits > 1:
            end = end_of(f.fits)
            relax_point(f.solver, f.fits, 1, f.fits + 1)
            move_end(f.fits, end)  # a share of 1 leaves the penalised point where it was
            point = f.fits[1].points + marks[1].point
        if i and (point.separated or not point.converged) and not solver.has_run_off(f.solver):
            reserve(&f.fits[0].pool, &f.missed, (f.n_missed + 1) * sizeof(Missed))
            f.missed[f.n_missed].target = t
            f.missed[f.n_missed].point = point[0]
            f.n_missed += 1
        for v in range(f.n_fits):
            solutions[v] = solution_at(f.fits + v, marks[v], f.train.n_vectors)
        score_point(f, solutions, t, i)
        if f.follower:
            score_point(f.follower, solutions, t, i)
    return 0


cdef int score_point(Fold* f, const Solution* solutions, Py_ssize_t t,
                     Py_ssize_t i) except -1 nogil:
    cdef Py_ssize_t r, v, size = f.test.n * f.test.K
    cdef double* scores
    for v in range(f.n_fits if f.by_link else 0):
        link(f.test.solver, solutions + v, f.test.links + v * size)
        if f.both.dataset:
            link(f.both.solver, solutions + v, f.both.links + v * f.both.n)
            link(f.fitted.solver, solutions + v, f.fitted.links + v * f.fitted.n)
    if f.links:
        memcpy(f.links + (t * f.width + i) * f.n_fits * size, f.test.links,
               f.n_fits * size * sizeof(double))
    for r in range(f.n_shares):
        scores = scores_of(f, t, r) + i
        if f.by_link:
            score_link(f, f.shares[r], scores)
        else:
            scores[0] = scores[f.width] = scores[2 * f.width] = relaxed_error(f, solutions,
                                                                              f.shares[r])
        if solver.has_run_off(fitter(f).solver):
            scores[0] = scores[f.width] = scores[2 * f.width] = NAN
    return 0


cdef double relaxed_error(Fold* f, const Solution* solutions, double share) except -1 nogil:
    """The refit's non-zeros are among the penalised fit's."""
    if share == 0 or share == 1:
        return mean_squared_error(f.test.solver, solutions + <int> share)
    cdef Solution blend = solutions[0], refit = solutions[1]
    cdef Py_ssize_t i, j = 0, K = f.test.K
    reserve(&f.pool, &f.blended, (blend.count + K) * sizeof(double))
    for i in range(K):
        f.blended[i] = blend.intercepts[i] + share * (refit.intercepts[i] - blend.intercepts[i])
    for i in range(blend.count):
        f.blended[K + i] = (1 - share) * blend.values[i]
        if j < refit.count and refit.columns[j] == blend.columns[i]:
            f.blended[K + i] += share * refit.values[j]
            j += 1
    blend.intercepts, blend.values = f.blended, f.blended + K
    return mean_squared_error(f.test.solver, &blend)


cdef int score_link(Fold* f, double share, double* scores) except -1 nogil:
    cdef Sample* test = &f.test
    cdef const double* eta = relaxed_link(test, share)
    if f.link == SOFTMAX:
        eta = with_absent_classes(test, eta)
    if f.both.dataset:  # Verweij and van Houwelingen (1993)
        scores[0] = total_deviance(&f.both, share) - total_deviance(&f.fitted, share)
        scores[0] /= test.total
    elif f.options.loss:
        scores[0] = deviance_at(test.solver, eta)
    else:
        scores[0] = mean_error(test, IDENTITY, eta, True)
    score_eta(test, f.link, f.metric, eta, scores, f.width)
    if f.metric == AUC or f.metric == CONCORDANCE:
        spend(&f.host, 500.0 * test.n)
    return spend(&f.host, 10.0 * test.n * test.K)


cdef inline double total_deviance(Sample* rows, double share) except? -1 nogil:
    return rows.total * deviance_at(rows.solver, relaxed_link(rows, share))

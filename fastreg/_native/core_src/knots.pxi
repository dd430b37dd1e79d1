"""The knots of an exact path, as arrays."""

from .solver cimport HomotopyOptions, Knots, follow_homotopy


def knots(Prepared design, Py_ssize_t target, options, scheduler):
    """The fields of a `Knots`, given a `Homotopy`: see `_paths/homotopy.py`."""
    cdef Run run = Run(scheduler, 1)
    cdef HomotopyOptions own = HomotopyOptions(
        least_alpha=options.least_alpha, max_steps=options.max_steps, is_lasso=options.is_lasso,
        positive=options.positive, keeps_path=options.keeps_path, rounding=options.rounding,
        gram_rounding=options.gram_rounding)
    cdef Knots out
    cdef Py_ssize_t i, a, start = 0
    with nogil:
        run.targets = open_targets(&design.dataset, &run.pool)
        follow_homotopy(design.dataset.solved, run.select(&design.dataset, target), &own, &run.pool,
                        &run.host, &out)
    cdef cnp.ndarray values = np.zeros((out.count, out.n_used)), intercepts = np.empty(out.count)
    cdef double* centres = doubles(&run.pool, out.n_used)
    for a in range(out.n_used):
        centres[a] = design.dataset.design.weighting.centre[out.used[a]]
    for i in range(out.count):
        memcpy(<double*> values.data + i * out.n_used, out.values + start,
               (out.ends[i] - start) * sizeof(double))
        (<double*> intercepts.data)[i] = run.targets.centre - simd.dot(
            centres, out.values + start, out.ends[i] - start)
        start = out.ends[i]
    return (copied(out.alphas, out.count, DOUBLE), copied(out.used, out.n_used, INT32), values,
            intercepts, [out.active[a] for a in range(out.n_active)], out.steps)

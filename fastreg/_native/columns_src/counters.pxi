"""Private counts of the work that each method does, for tests and benchmarks."""

cimport cython

COUNTERS = {
    "sweeps": SWEEPS,
    "targets side by side": TINY_TARGETS,
    "solves resumed": RESUMED,
    "solves settled": SETTLED,
    "newton steps": NEWTON_STEPS,
    "conjugate gradient steps": CG_STEPS,
    "dual steps": DUAL_STEPS,
    "factor updates": FACTOR_UPDATES,
    "refactorisations": REFACTORISATIONS,
    "gram matrices": GRAM_MATRICES,
    "columns bounded": COLUMNS_BOUNDED,
    "columns read": COLUMNS_READ,
    "gradients": GRADIENTS,
    "schur steps": SCHUR_STEPS,
    "hessians": HESSIANS,
    "single hessians": SINGLE_HESSIANS,
    "fused passes": FUSED_PASSES,
    "block sweeps": BLOCK_SWEEPS,
    "garrotes": GARROTES,
    "shuffled sweeps": SHUFFLED_SWEEPS,
}

cdef int64_t totals[<int> N_COUNTERS]
cdef cython.pymutex totals_lock


cdef void publish_counts(Host* host) noexcept:
    """Each thread counts on its own, and adds to the totals at the end of its call."""
    cdef int counter
    with totals_lock:
        for counter in range(<int> N_COUNTERS):
            totals[counter] += host.counts[counter]
            host.counts[counter] = 0


@contextlib.contextmanager
def counting():
    """Give a dictionary that, once the block ends, holds the work done in it on any thread."""
    work = {name: -totals[counter] for name, counter in COUNTERS.items()}
    yield work
    for name, counter in COUNTERS.items():
        work[name] += totals[counter]

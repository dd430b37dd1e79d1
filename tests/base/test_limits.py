"""Under a cap on memory: limits are refused before any large allocation, and failure is clean."""

import os
import re
import sys

import pytest

from fastreg._base.cgroups import cpu_limits, memory_limits

from ..subprocesses import run_python

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="reads the process's size from /proc"),
    pytest.mark.skipif(
        "FASTREG_SANITIZE" in os.environ, reason="AddressSanitizer cannot run under the cap"
    ),
]

CAP = """
    import contextlib, resource
    from scipy import sparse
    from fastreg import *

    @contextlib.contextmanager
    def room_for(n_bytes):
        with open("/proc/self/statm") as sizes:
            used = int(sizes.read().split()[0]) * resource.getpagesize()
        limits = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (used + int(n_bytes), limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_AS, limits)

    # OpenBLAS ends the process if it cannot have its buffers, so it takes them first.
    warm = np.random.default_rng(0).random((2000, 200))
    fit_path(warm, warm[:, 0]).predict(warm), warm.T @ warm
"""
# One BLAS thread; and large blocks come from the system, not from what malloc has kept.
ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_MMAP_THRESHOLD_": "16384"}

DATA = """
    import pandas
    def ones(*shape):
        return np.broadcast_to(1.0, shape)
    def int8(*shape):
        return np.broadcast_to(np.int8(1), shape)
    X, y, wide = np.eye(3), np.arange(3.0), sparse.csr_array((3, 2_000_000))
    long_path = fit_path(wide, y, alphas=1_000_000)
    rows = np.arange(100_000)
    ids = pandas.DataFrame({"id": pandas.Categorical(rows)})
"""
LIMITS = {
    "fit_path(ones(2**31, 1), ones(2**31))": r"X has shape .* under 2\*\*31",
    "fit_path(ones(3, 2**31), y)": r"X has shape .* under 2\*\*31",
    "fit_path(sparse.coo_array((3, 2**40)), y)": r"X has shape .* under 2\*\*31",
    "cv_path(ones(2**31, 1), ones(2**31))": r"X has shape .* under 2\*\*31",
    "Moments.from_data(ones(3, 2**31), y)": r"X has shape .* under 2\*\*31",
    "fit_batch(ones(1, 1, 2**31), ones(1, 1))": r"problem 0 .* under 2\*\*31",
    "fit_paths(X, ones(3, 2**31))": r"Y has shape .* under 2\*\*31",
    "fit_path(int8(2**31, 1), int8(2**31))": r"X has shape .* under 2\*\*31",
    "fit_ridge(int8(2**31, 1), int8(2**31))": r"X has shape .* under 2\*\*31",
    "Lasso().fit(int8(2**31, 1), int8(2**31))": r"X has shape .* under 2\*\*31",
    "fit_paths(X, int8(3, 2**31))": r"Y has shape .* under 2\*\*31",
    "fit_batch(int8(1, 2**31, 1), int8(1, 2**31))": r"problem 0 .* under 2\*\*31",
    "fit_paths(X, ones(3, 200), alphas=10**6)": "table of all paths' points needs",
    "fit_batch(ones(200, 3, 3), ones(200, 3), alphas=10**6)": "table of all paths' points needs",
    "cv_paths(X, ones(3, 500), alphas=10**6, cv=3, n_jobs=1)": "of shape .* needs",
    "fit_path(X, y, alphas=10**12)": "alphas must be at most 1,000,000",
    "fit_path(X, y, alphas=ones(10**10))": "alphas must be a sequence of 1 to 1,000,000",
    "fit_path(X, y, alphas=range(10**10))": "number of alphas must be at most 1,000,000",
    "cv_path(X, y, cv=10**12)": "cv asks for .* only 3 rows",
    "stability_selection(X, y, n_resamples=10**12)": "n_resamples must be at most",
    "stability_selection(wide, y, alphas=10**6, n_jobs=1)": "table of frequencies needs",
    "Moments.from_data(wide, y)": "Gram matrix of X's 2000000 columns needs 32,000 GB",
    "Moments.from_data(ones(3, 2_000_000), y)": "Gram matrix .* needs 32,000 GB",
    "fit(X, ones(3, 2**31), 1)": r"y has shape .* under 2\*\*31",
    "fit(X, ones(3, 10**8), 1)": "table of all paths' points needs",
    "Solver(ones(2**31, 1))": r"X has shape .* under 2\*\*31",
    "Solver(ones(10**5, 10**5))": "copy of X.* needs 80 GB",
    "GLM().fit(ones(2**31, 1), ones(2**31))": r"X has shape .* under 2\*\*31",
    "lars_path(ones(2**31, 1), ones(2**31))": r"X has shape .* under 2\*\*31",
    "rolling_lasso(ones(2**31, 1), ones(2**31), 2, 1)": r"X has shape .* under 2\*\*31",
    "rolling_lasso(ones(10**6, 1000), ones(10**6), 2, 1)": "rolling fit .* needs",
    "rolling_lasso(ids, rows, 2, 1)": "rolling fit .* needs",
    "Moments.from_data(ids, rows)": "Gram matrix .* needs 80 GB",
    "Genotypes(int8(len(ids), 1), ids)": "needs 80 GB",
    "Moments.from_covariance(ones(10**5, 10**5), rows, 1, 9)": "checking cov_xx .* needs",
    "Moments.from_covariance(sparse.eye(10**5), rows, 1, 9)": "checking cov_xx .* needs",
    "cv_path(ids[:9000], rows[:9000], cv=9000, nested=True)": "9,000 folds needs",
    "long_path.coef": "dense coef .* use sparse_coef",
    "long_path.to_frame()": "dense coef .* use sparse_coef",
}


@pytest.fixture(scope="module")
def outcomes():
    attempts = f"""
        from fastreg.linear_model import GLM, Lasso, lars_path
        from fastreg.online import rolling_lasso
        for code in {list(LIMITS)}:
            try:
                with room_for(5e8):
                    eval(code)
                print("accepted")
            except Exception as error:
                print(type(error).__name__, error)
    """
    lines = run_python(CAP, DATA, attempts, **ENVIRONMENT).splitlines()
    return dict(zip(LIMITS, lines, strict=True))


@pytest.mark.parametrize("code", LIMITS)
def test_a_documented_limit_is_refused(outcomes, code):
    assert re.match(f"ValueError .*{LIMITS[code]}", outcomes[code]), outcomes[code]


@pytest.mark.parametrize(
    ("shape", "call"),
    [
        ((150, 5000), "fit_path(X, y, relax=0.5, coef_init=X[0], **options).coef"),
        ((300, 300), "fit_path(X, y, l1_ratio=0.1, sample_weight=y, **options).coef"),
        ((150, 3000), "fit_path(csc, y, **options).coef"),
        ((100, 3000), "fit_batch([X, X[:50]], [y, y[:50]], **options)[1].coef"),
        ((2000, 100), "cv_paths(X, np.c_[y, y], cv=2, **options).mse"),
    ],
    ids=["wide", "square", "sparse", "batch", "folds"],
)
@pytest.mark.slow_except("wide", "folds")
def test_a_failed_allocation_is_a_memory_error_that_leaks_nothing(shape, call):
    attempts = f"""
        import gc, itertools, tracemalloc
        rng = np.random.default_rng(0)
        X, y, options = rng.random({shape}), rng.random({shape[0]}), dict(alphas=8, n_jobs=1)
        csc = sparse.csc_array(X)
        expected = {call}

        # What malloc has kept from the imports would serve the call, whatever the cap.
        ballast = []
        with contextlib.suppress(MemoryError), room_for(0):
            while True:
                ballast.append(bytearray(16_000))

        def fail_until_it_fits():
            for failures in itertools.count():
                with contextlib.suppress(MemoryError), room_for(1e5 * 1.15**failures):
                    return failures, int(np.array_equal({call}, expected))

        # Each new place of failure leaves a code object for its traceback, so count a second round.
        fail_until_it_fits()
        tracemalloc.start()
        outcome = fail_until_it_fits()
        # NumPy traces its last failed allocation as a block at address 0. Give that a known size.
        with contextlib.suppress(MemoryError):
            np.empty(2**60, np.uint8)
        gc.collect()
        sizes = [block.size for block in tracemalloc.take_snapshot().traces]
        print(*outcome, sum(size for size in sizes if size != 2**60))
    """
    failures, same, leaked = map(int, run_python(CAP, attempts, **ENVIRONMENT).split())
    assert failures >= 5 and same
    assert leaked < 30_000


@pytest.mark.parametrize(
    ("entry", "folder", "file"),
    [("0::/a/b", "", "memory.max"), ("2:cpu:/c\n1:memory:/a/b", "memory", "memory.limit_in_bytes")],
)
def test_a_limit_on_any_enclosing_control_group_counts(tmp_path, entry, folder, file):
    group = tmp_path / "sys/fs/cgroup" / folder / "a/b"
    group.mkdir(parents=True)
    (group / file).write_text("max\n")
    (group.parent / file).write_text("1000\n")
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(entry)
    assert memory_limits(str(tmp_path)) == (1000,)


@pytest.mark.parametrize(
    ("entry", "folder", "files", "expected"),
    [
        ("0::/a/b", "a", {"max": "150000 100000"}, (2,)),
        ("0::/a/b", "a/b", {"max": "max 100000"}, ()),
        ("1:cpu,cpuacct:/a", "cpu,cpuacct", {"cfs_quota_us": 50, "cfs_period_us": 100}, (1,)),
        ("2:cpuset:/\n1:cpu:/", "cpu", {"cfs_quota_us": -1, "cfs_period_us": 100}, ()),
    ],
)
def test_a_cpu_quota_is_read_as_cores(tmp_path, entry, folder, files, expected):
    group = tmp_path / "sys/fs/cgroup" / folder
    group.mkdir(parents=True)
    for name, text in files.items():
        (group / f"cpu.{name}").write_text(f"{text}\n")
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(entry)
    assert cpu_limits(str(tmp_path)) == expected

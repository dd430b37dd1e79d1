"""Private switches that turn speed levers off, for tests and benchmarks. Not thread-safe."""

import contextlib

LEVERS = {
    "warm start": WARM_START,
    "side by side": SIDE_BY_SIDE,
    "resuming": RESUMING,
    "settling": SETTLING,
    "working set": WORKING_SET,
    "skipping": SKIPPING,
    "shadow": SHADOW,
    "gram": GRAM,
    "newton": NEWTON,
    "prediction": PREDICTION,
    "stale factor": STALE_FACTOR,
    "conjugate gradients": CONJUGATE,
    "dual": DUAL,
    "stale hessian": STALE_HESSIAN,
    "fused passes": FUSED,
    "single hessians": SINGLE_HESSIAN,
    "factors": TABULAR,
    "sketch": SKETCH,
    "expansion": EXPANSION,
    "block momentum": BLOCK_MOMENTUM,
    "garrote": GARROTE,
    "indicators": INDICATORS,
    "momentum": MOMENTUM,
    "lanes": LANES,
    "stages": STAGES,
}


@contextlib.contextmanager
def without(*names):
    global switched_off
    before = switched_off
    for name in names:
        switched_off |= 1 << LEVERS[name]
    try:
        yield
    finally:
        switched_off = before

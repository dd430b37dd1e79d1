"""The compiled extensions. Everything else is in pyproject.toml."""

import os
import sys
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

# FASTREG_SANITIZE=1 builds with bounds checks, AddressSanitizer and UndefinedBehaviorSanitizer.
SANITIZE = bool(os.environ.get("FASTREG_SANITIZE"))
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if SANITIZE else []

if sys.platform == "win32":
    FLAGS = ["/O2", "/std:c11"]
else:
    # No flag here changes a result: errno and floating-point traps are simply never looked at.
    FLAGS = ["-O1" if SANITIZE else "-O3", "-g1", "-std=c11", "-fno-math-errno"]
    FLAGS += ["-fno-trapping-math", "-fno-wrapv", *SANITIZERS]

NATIVE = Path("fastreg/_native")


def extension(name: str) -> Extension:
    """Cython finds the included files by itself, but not the C headers."""
    kernels = sorted(NATIVE.glob("simd/*.c")) if name == "columns" else []
    return Extension(
        f"fastreg._native.{name}",
        [path.as_posix() for path in (NATIVE / f"{name}.pyx", *kernels)],
        depends=[path.as_posix() for path in NATIVE.glob("simd/*.h")],
        include_dirs=[str(NATIVE), numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=FLAGS,
        extra_link_args=SANITIZERS,
    )


setup(
    ext_modules=cythonize(
        [extension(name) for name in ("columns", "losses", "solver", "core")],
        build_dir="build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": SANITIZE,
            "wraparound": False,
            "cdivision": True,
            "cpow": True,
            "freethreading_compatible": True,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)

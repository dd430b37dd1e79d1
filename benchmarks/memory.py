"""Peak extra memory of a call, by the resident size of a fresh process. Linux only.

Tracing would miss what compiled code allocates, and a used process hides it in freed pages.
"""

from __future__ import annotations

import json
import pickle
import re
import subprocess
import sys
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np

import fastreg

from .report import Figure
from .timing import ROOT, one_thread_environment
from .workloads import AbsentError

PROCESS = Path("/proc/self")


def measure(call: partial[object]) -> Figure:
    """The call's "seconds", and the most "bytes" that it held beyond its arguments."""
    if not PROCESS.exists():
        raise AbsentError("the peak resident size is read from Linux's /proc")
    with subprocess.Popen(
        [sys.executable, "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=ROOT,
        env=one_thread_environment(),
    ) as child:
        assert child.stdin is not None
        pickle.dump(call, child.stdin, protocol=5)  # which streams arrays without copies
        reply, _ = child.communicate()
    assert child.returncode == 0, "the call failed"
    return json.loads(reply)


def _peak_resident_bytes() -> int:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", (PROCESS / "status").read_text())
    return 1024 * int(kibibytes)


def _measure_here(call: partial[object]) -> Figure:
    fastreg.fit_path(np.eye(4), np.arange(4.0))  # the library's own pages are not the call's
    (PROCESS / "clear_refs").write_text("5")  # lowers the peak to the present size
    before, start = _peak_resident_bytes(), perf_counter()
    call()
    return {"seconds": perf_counter() - start, "bytes": _peak_resident_bytes() - before}


if __name__ == "__main__":
    print(json.dumps(_measure_here(pickle.load(sys.stdin.buffer))))

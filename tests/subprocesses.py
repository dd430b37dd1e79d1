"""Run code in a new interpreter, for what would disturb this one."""

import os
import subprocess
import sys
import textwrap

_PREAMBLE = "import sys\nimport numpy as np\nimport fastreg\n"


def run_python(*pieces, **environment):
    """What the pieces of code print. They may use `sys`, `np` and `fastreg`, and must succeed."""
    process = subprocess.run(
        [sys.executable, "-c", _PREAMBLE + "\n".join(map(textwrap.dedent, pieces))],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=100,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout.strip()

"""Runs code in a fresh interpreter."""

import os
import subprocess
import sys
import textwrap


def python(code, **environment):
    return subprocess.Popen(
        [sys.executable, "-u", "-c", textwrap.dedent(code)],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )

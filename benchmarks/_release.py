"""Run a benchmark's own code on an earlier release, in a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path


def environment():
    """In which ``import unknot`` finds the release."""
    source = Path(os.environ.get("UNKNOT_RELEASE", "")) / "src"
    if "UNKNOT_RELEASE" not in os.environ or not source.is_dir():
        sys.exit("Set UNKNOT_RELEASE to a checkout of the release to compare with.")
    return os.environ | {"PYTHONPATH": str(source.resolve())}


def on_release(function, *arguments):
    """What a function of the running script returns there. It all travels as JSON."""
    script = Path(sys.argv[0]).resolve()
    program = (
        f"import json, runpy, sys; sys.path.insert(0, {str(script.parent)!r}); "
        f"function = runpy.run_path({str(script)!r})[{function.__name__!r}]; "
        f"print(json.dumps(function(*{arguments!r})))"
    )
    return json.loads(subprocess.check_output([sys.executable, "-c", program], env=environment()))

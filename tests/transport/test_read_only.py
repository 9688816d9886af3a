import os
import subprocess
import sys


def test_a_kernel_compiles_where_no_cache_can_be_written(tmp_path):
    # A file in place of each folder stops root too, which permissions would not.
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    script = tmp_path / "script.py"
    script.write_text("from unknot._compile import kernel\nprint(kernel(lambda x: x + 1)(1))")
    places = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"), str(blocked / "cache"))
    printed = subprocess.check_output([sys.executable, script], env=os.environ | places, text=True)
    assert printed == "2\n"

import os
import subprocess
import sys

import pytest


def test_a_kernel_compiles_where_no_cache_can_be_written(tmp_path):
    # A file in place of each folder stops root too, which permissions would not.
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    script = tmp_path / "script.py"
    script.write_text("from unknot._compile import kernel\nprint(kernel(lambda x: x + 1)(1))")
    places = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"), str(blocked / "cache"))
    printed = subprocess.check_output([sys.executable, script], env=os.environ | places, text=True)
    assert printed == "2\n"


@pytest.mark.parametrize(
    "setting", [{"NUMBA_CPU_NAME": "generic"}, {"NUMBA_CPU_FEATURES": "+sse2"}]
)
def test_a_cache_for_any_cpu_has_one_layout_on_every_host(setting):
    script = """
from importlib import reload
from llvmlite import binding
from unknot.transport.kernels import _lanes
features = binding.get_host_cpu_features()
binding.get_host_cpu_features = lambda: features
for features["avx512f"] in (True, False):
    print(reload(_lanes).WIDTH)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | setting)
    assert printed.split() == [b"16", b"16"]

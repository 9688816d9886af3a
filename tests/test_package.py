import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    command = ["-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run([sys.executable, *command], check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    files = [p for p in ROOT.glob("src/unknot/**/*.*") if "__pycache__" not in p.parts]
    with zipfile.ZipFile(wheel) as archive:
        packed = set(archive.namelist())
    assert {"unknot/py.typed", "unknot/report/templates/assessment.html"} <= packed
    assert {path.relative_to(ROOT / "src").as_posix() for path in files} <= packed


def test_the_demo_needs_no_extra(tmp_path):
    code = """
import sys

class Uninstalled:
    def find_spec(self, name, path=None, target=None):
        if name in {"torch", "pandas", "dask", "distributed", "transformers", "geomloss"}:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, Uninstalled())
from unknot.cli._app import run
assert run(["demo"]) == 0
import unknot.deep
unknot.deep.DeepAdapter
"""
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert (tmp_path / "unknot-demo/report.html").is_file(), done.stderr
    assert "unknot[deep]" in done.stderr.splitlines()[-1]

import subprocess
import sys
import tarfile
from pathlib import Path
from zipfile import ZipFile

ROOT = Path(__file__).parents[1]


def build(kind, source, target):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", kind, "-d", target], cwd=source, check=True)
    return next(target.iterdir())


def test_a_wheel_made_from_the_sdist_holds_every_file_of_the_package(tmp_path):
    with tarfile.open(build("sdist", ROOT, tmp_path / "sdist")) as sdist:
        sdist.extractall(tmp_path / "source", filter="data")
    with ZipFile(build("wheel", next((tmp_path / "source").iterdir()), tmp_path / "wheel")) as wheel:
        shipped = set(wheel.namelist())
    for pattern in ("flows/*.py", "tasks/*.py", "kernels/*", "sql/*.sql", "sweeps/*.toml", "cli/*.yml", "py.typed"):
        expected = {str(path.relative_to(ROOT)) for path in (ROOT / "peakflow").glob(pattern)}
        assert expected
        assert expected <= shipped

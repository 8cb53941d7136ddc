import os
import subprocess
import sys
import tarfile
from pathlib import Path
from zipfile import ZipFile

from tests.support import ROOT


def build(kind, source, target):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", kind, "-d", target], cwd=source, check=True)
    return next(target.iterdir())


def test_a_wheel_made_from_the_sdist_holds_every_file_of_the_package(tmp_path):
    with tarfile.open(build("sdist", ROOT, tmp_path / "sdist")) as sdist:
        sdist.extraction_filter = getattr(tarfile, "data_filter", None)  # Debian 12's Python has none.
        sdist.extractall(tmp_path / "source")
    with ZipFile(build("wheel", next((tmp_path / "source").iterdir()), tmp_path / "wheel")) as wheel:
        shipped = set(wheel.namelist())
    expected = {
        str(Path(folder, name).relative_to(ROOT))
        for folder, _, names in os.walk(ROOT / "peakflow", followlinks=True)
        for name in names
        if "__pycache__" not in folder
    }
    assert {"peakflow/report/page/index.html", "peakflow/kernels/dialect.h", "peakflow/flows/sweep.py"} <= expected
    assert {name for name in shipped if name.startswith("peakflow/")} == expected

"""The record of which code each method version stands for. Run this module to update it after a change."""

import argparse
import ast
import hashlib
import json
import re
import sys

from peakflow.backends.source import KERNELS, kernel_text
from peakflow.benchmarks import catalogue
from peakflow.benchmarks.framework.definition import file_of
from tests.support import DATA

RECORD = DATA / "reading_code.json"
PACKAGE = KERNELS.parent
ADVICE = """The code behind a reading has changed. See which readings moved:
    python perf/same_readings.py HEAD peak
Raise the version of each benchmark that the same hardware would read differently by more than the noise. Then run:
    python -m tests.benchmarks.reading_code --same "why the other readings are the same\""""

# Whole folders, so that a new file counts until someone lists it below.
SHARED = ("backends/**/*.py", "benchmarks/framework/**/*.py", "measure/**/*.py", "system/host.py", "units.py")
SHARED_KERNELS = ("dialect.h", "pattern.cl", "hold.cu")
NEVER_TIMED = (
    "benchmarks/framework/own.py",
    "benchmarks/framework/versions.py",
    "measure/compiling.py",
    "measure/frame.py",
    "measure/lock.py",
    "measure/neighbours.py",
    "measure/run.py",
)


def python_code(text):
    """The syntax tree without docstrings, annotations and the paths of imports, alike under every Python."""

    def plain(node):
        if isinstance(node, list):
            kept = (one for one in node if not (isinstance(one, ast.Expr) and isinstance(one.value, ast.Constant)))
            return [plain(one) for one in kept if not isinstance(one, ast.Import | ast.ImportFrom)]
        if not isinstance(node, ast.AST):
            return repr(node)
        fields = [(name, value) for name, value in ast.iter_fields(node) if name not in ("annotation", "returns")]
        return [type(node).__name__, *([name, plain(value)] for name, value in fields if value not in (None, []))]

    tree = ast.parse(text)
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    return repr([sorted(ast.unparse(name) for node in imports for name in node.names), plain(tree)])


def kernel_code(text):
    """The words without comments. Only a directive's line ends matter."""
    lines = re.sub(r"//[^\n]*|/\*.*?\*/", " ", text.replace("\\\n", " "), flags=re.S).splitlines()
    return " ".join(word for line in lines for word in line.split() + [";;"] * line.lstrip().startswith("#"))


def digest_of(name):
    path = PACKAGE / name
    code = python_code(path.read_text()) if path.suffix == ".py" else kernel_code(kernel_text(path))
    return hashlib.sha256(code.encode()).hexdigest()[:12]


def present():
    """The versions and own files of each built-in benchmark, and a digest of every file that it rests on."""

    def names(paths):
        return sorted(str(path.relative_to(PACKAGE)) for path in paths)

    shared = names([*(path for glob in SHARED for path in PACKAGE.glob(glob)), *(KERNELS / k for k in SHARED_KERNELS)])
    benchmarks = {}
    for name, benchmark in catalogue().items():
        if benchmark.digest is None:
            module = file_of(benchmark.prepare)
            modules = module.parent.glob("*.py") if module.name == "__init__.py" else [module]
            files = names([*modules, *(KERNELS / kernel for kernel in benchmark.kernels)])
            benchmarks[name] = {"versions": benchmark.versions, "files": " ".join(files)}
    files = {*shared, *(file for one in benchmarks.values() for file in one["files"].split())} - set(NEVER_TIMED)
    return {"benchmarks": benchmarks, "files": {name: digest_of(name) for name in sorted(files)}}


def changed_files(old, new):
    return sorted({name for name, _ in old["files"].items() ^ new["files"].items()})


def unraised(old, new):
    """The benchmarks whose code has changed while their versions have not."""
    changed = set(changed_files(old, new))
    shared = changed.difference(
        *(one["files"].split() for record in (old, new) for one in record["benchmarks"].values())
    )
    return [
        name
        for name, now in new["benchmarks"].items()
        if old["benchmarks"].get(name, {}).get("versions") == now["versions"]
        and (shared or changed.intersection(now["files"].split()))
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--same", metavar="WHY", default="", help="why the benchmarks that keep a version read the same"
    )
    why, record = parser.parse_args().same.strip(), present()
    if (kept := unraised(json.loads(RECORD.read_text()), record)) and not why:
        sys.exit(f"These keep their versions: {', '.join(kept)}.\n{ADVICE}")
    RECORD.write_text(json.dumps({"the last change reads the same because": why} | record, indent=1) + "\n")

"""Times `peakflow report` as a whole process, and its page in headless Chromium.

python perf/report.py LAKE... [--picture FILE]

`--picture` saves the findings, the map and the history of the last lake's page, as in the README.
perf/example_fleet.py makes that lake, and perf/history.py makes large ones.
"""

import argparse
import sys
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from history import PEAKFLOW, measure
from PIL import Image
from playwright.sync_api import Page
from running import table

sys.path.append(str(Path(__file__).parents[1]))
from tests.support.browser import chromium, open_page

_LOADS = 5
# The page marks the end of each section. After `tables`, the findings, map and tables answer to clicks.
_SECONDS = "['tables', 'omitted'].map(name => performance.getEntriesByName(name)[0].startTime / 1000)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lakes", nargs="+", type=Path)
    parser.add_argument("--picture", type=Path)
    arguments = parser.parse_args()
    rows = []
    with TemporaryDirectory() as folder, chromium() as browser:
        file = Path(folder, "report.html")
        for lake in arguments.lakes:
            wall, cpu, memory = measure([*PEAKFLOW, "report", "--lake", str(lake), "--output", str(file)], repeats=3)
            loads = []
            for _ in range(_LOADS):
                with open_page(browser, file) as page:  # Each in a new profile, so that nothing is cached.
                    loads.append(page.evaluate(_SECONDS))
            usable, drawn = (f"{min(times):.2f} s" for times in zip(*loads, strict=True))
            size = f"{file.stat().st_size / 1e6:.1f} MB"
            rows.append([lake.name, f"{wall:.1f} s", f"{cpu:.1f} s", f"{memory:.0f} MiB", size, usable, drawn])
        if arguments.picture:
            with open_page(browser, file) as page:
                save_picture(page, arguments.picture)
    table("peakflow report", ["Lake", "Wall", "CPU", "Memory", "Size", "Usable", "All drawn"], rows)


def save_picture(page: Page, file: Path) -> None:
    page.add_style_tag(content="section:not(#attention, #fleet, #history) { display: none }")
    picture = Image.open(BytesIO(page.screenshot(full_page=True))).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(file, optimize=True)


if __name__ == "__main__":
    main()

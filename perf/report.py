"""Times `peakflow report` as a whole process, and its page in headless Chromium.

python perf/report.py LAKE... [--picture FILE]

`--picture` saves the top of the last lake's page, as in the README. perf/history.py makes large lakes.
"""

import argparse
import sys
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from history import PEAKFLOW, measure
from PIL import Image
from running import table

sys.path.append(str(Path(__file__).parents[1]))
from tests.support.browser import chromium, open_page

_LOADS = 5
# The page marks the end of each section. After `tables`, the findings, heat map and tables answer to clicks.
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
                box = page.locator("#history").bounding_box()
                clip = {"x": 0, "y": 0, "width": page.viewport_size["width"], "height": box["y"] - 2}
                picture = Image.open(BytesIO(page.screenshot(full_page=True, clip=clip)))
            picture.convert("RGB").quantize(256, Image.Quantize.MEDIANCUT).save(arguments.picture, optimize=True)
    table("peakflow report", ["Lake", "Wall", "CPU", "Memory", "Size", "Usable", "All drawn"], rows)


if __name__ == "__main__":
    main()

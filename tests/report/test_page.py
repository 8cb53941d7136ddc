"""The report in headless Chromium."""

import pytest

from peakflow.lake.schema import DISCOVERY_BENCHMARK
from peakflow.report.build import build_page
from tests.support.browser import CHROMIUM, chromium, open_page
from tests.support.lake_rows import GEMM, new_lake, publish, row

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")

MARKUP = '</script><a href="#x">a</a><i>&amp;%{x}$y'


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def show(browser, tmp_path):
    def page_of(*rows, **options):
        lake, file = new_lake(tmp_path / "lake"), tmp_path / "report.html"
        if rows:
            publish(lake, *rows)
        file.write_text(build_page(lake), encoding="utf-8")
        return open_page(browser, file, **options)

    return page_of


def test_an_empty_lake_says_what_to_do(show):
    with show() as page:
        assert "peakflow run" in page.inner_text("main")


def test_one_run_of_one_laptop_fits_a_phone_and_says_what_is_missing(show):
    with show(row(123.456), row("timeout", benchmark="compute.fp64"), width=400) as page:
        assert "because timeout" in page.inner_text("#attention")
        assert "123" in page.inner_text("#tables td.number")
        assert "needs two devices" in page.inner_text("#fleet")
        assert "measured once" in page.inner_text("#history")
        assert page.evaluate("document.documentElement.scrollWidth") == 400


def fleet_rows():
    """Five cards. The last, which has markup in every name, slowed down with a new driver."""
    for node, machine in enumerate(["gpu1", "gpu2", "gpu3", "gpu4", f"z{MARKUP}"]):
        card = {"machine": machine, "device": MARKUP, "backend": MARKUP}
        for day in range(24):
            is_slow = node == 4 and day < 8
            value = (70 if is_slow else 100 + node) + day % 3 / 10
            yield row(value, days_ago=day, driver=MARKUP if is_slow else "580", **card)
        for size in (2**20, 2**30):
            yield row(50.0, benchmark="memory.read", unit="GB/s", params={"size": str(size), "x": MARKUP}, **card)
        yield row(5.0, benchmark=f"compute.{MARKUP}", **card)
        yield row(9.0, benchmark="gemm.roundtrip", params=GEMM | {"memory": MARKUP}, phases_us={"upload": 5.0}, **card)


def test_a_fleet_shows_its_trouble_sorts_and_keeps_names_as_text(show):
    with show(*fleet_rows()) as page:
        assert f"z{MARKUP}" in page.inner_text("#attention tbody")
        page.click("#attention tbody a")
        marks = page.locator("#history .annotation-text").all_text_contents()
        assert marks[0] == f"driver {MARKUP}"
        assert marks[1].startswith("change \N{MINUS SIGN}32.")

        for first in ("gpu4", f"z{MARKUP}"):
            page.click("#tables th:has-text('compute.fp32') button")
            assert page.inner_text("#tables tbody .link") == first
        page.fill("#tables input", "GPU2")
        assert page.locator("#tables tbody tr").count() == 1

        for section in ("fleet", "bandwidth", "roofline", "gemm", "history"):
            chart = page.locator(f"#{section} .js-plotly-plot").first
            assert MARKUP in chart.text_content()
        for section, mark in [("fleet", ".nsewdrag"), ("gemm", ".scatterlayer .point")]:
            page.locator(f"#{section} {mark}").first.hover(force=True)
            assert MARKUP in page.text_content(f"#{section} .hovertext")
        assert page.locator("main i, main svg a, main tspan[style*=italic]").count() == 0


def test_a_dead_card_and_a_bare_import_are_drawn(show):
    bare = dict.fromkeys(("backend", "platform", "pci_address", "timer", "method", "noise_pct", "params"))
    dead = {"benchmark": DISCOVERY_BENCHMARK, "device_id": "slot", "unit": None, "higher_is_better": None}
    rows = [row(days_ago=2), row("failed", **bare | dead | {"pci_address": "0000:04:00.0"})]
    rows += [row(value, machine=f"old{value}", source="table", date_is_guess=True, **bare) for value in (0.0, 5.0)]
    with show(*rows) as page:
        assert "because failed" in page.inner_text("#attention tbody")
        page.select_option("#tables select", label="compute.*")
        assert "failed" in page.inner_text("#tables tbody")


def test_many_benchmarks_are_cut_to_the_worst_and_no_chart_or_ratio_is_empty(show):
    rows = [row(1e-3 if (n, machine) == (119, "b") else 100.0, machine=machine, benchmark=f"k{n:03}")
            for n in range(120) for machine in "ab"]  # fmt: skip
    rows += [row(5.0, machine=machine, benchmark=benchmark, unit="GB/s", params={"size": str(size)})
             for machine, benchmark in [("a", "memory.read"), ("b", "transfer.h2d")] for size in (4, 64)]  # fmt: skip
    with show(*rows) as page:
        assert "worst 100 of 120" in page.inner_text("#fleet") and "k119" in page.text_content("#fleet")
        page.select_option("#tables select", label="From k100")
        assert "0.00001" in page.inner_text("#tables tbody")
        page.select_option("#bandwidth [aria-label=Device]", index=0)
        assert "memory.read on a" in page.text_content("#bandwidth")
        page.select_option("#bandwidth [aria-label=Curve]", label="transfer.h2d")
        assert "transfer.h2d on b" in page.text_content("#bandwidth")

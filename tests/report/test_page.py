"""The report in headless Chromium."""

import random
from pathlib import Path

import pytest

from peakflow.display.numbers import format_value
from peakflow.lake.schema import DISCOVERY_BENCHMARK
from peakflow.report.build import build_page
from tests.support.browser import CHROMIUM, chromium, open_page
from tests.support.lake_rows import GEMM, new_lake, publish, row

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")]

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
        assert "needs something to judge cards by" in page.inner_text("#omitted")
        assert "measured once" in page.inner_text("#history")
        assert page.evaluate("document.documentElement.scrollWidth") == 400


def go(page, link):
    page.evaluate("delete document.body.dataset.ready")
    link() if callable(link) else page.click(link)
    page.wait_for_selector("body[data-ready]")


def title(page, section):
    return " | ".join(page.locator(f"#{section} .gtitle").first.locator(".line").all_text_contents())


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
        marks = page.locator("#history .annotation-text").all_text_contents()
        assert marks[0] == f"driver {MARKUP}"
        assert marks[1].startswith("change \N{MINUS SIGN}32.")

        for first in ("gpu4", f"z{MARKUP}"):
            page.click("#tables th:has-text('compute.fp32') button")
            assert page.inner_text("#tables tbody a") == first
        page.fill("#tables input", "GPU2")
        assert page.locator("#tables tbody tr").count() == 1

        for section in ("bandwidth", "roofline", "gemm", "history"):
            chart = page.locator(f"#{section} .js-plotly-plot").first
            assert MARKUP in chart.text_content()
        page.locator("#gemm .scatterlayer .point").first.hover(force=True)
        assert MARKUP in page.text_content("#gemm .hovertext")
        go(page, "#fleet .tile:first-child .cell.slow")
        assert f"z{MARKUP}" in page.inner_text("#card")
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


def test_many_benchmarks_are_paged_and_no_chart_or_ratio_is_empty(show):
    rows = [row(1e-3 if (n, machine) == (119, "b") else 100.0, machine=machine, benchmark=f"k{n:03}")
            for n in range(120) for machine in "ab"]  # fmt: skip
    rows += [row(5.0, machine=machine, benchmark=benchmark, unit="GB/s", params={"size": str(size)})
             for machine, benchmark in [("a", "memory.read"), ("b", "transfer.h2d")] for size in (4, 64)]  # fmt: skip
    with show(*rows) as page:
        page.select_option("#tables select", label="From k100")
        assert "0.00001" in page.inner_text("#tables tbody")
        page.select_option("#bandwidth [aria-label=Device]", index=0)
        assert title(page, "bandwidth").startswith("memory.read | a ")
        page.select_option("#bandwidth [aria-label=Curve]", label="transfer.h2d")
        assert title(page, "bandwidth").startswith("transfer.h2d | b ")


def noisy_fleet():
    """With 3% of noise. gpu1's second card lost a third of its memory's rate, and gpu2 has fallen silent."""
    noise = random.Random(0)
    for node, card, day in ((node, card, day) for node in range(10) for card in range(2) for day in range(20)):
        names = {
            "machine": f"gpu{node}",
            "device_id": f"GPU-{node}-{card}",
            "serial": f"165{node}{card}",
            "driver": "580.1",
        }
        names |= {"pci_address": f"0000:0{card}:00.0", "days_ago": day}
        if node != 2 or day > 8:
            yield row(100 * noise.gauss(1, 0.03), **names)
            rate = 3000 * noise.gauss(1, 0.03) * (2 / 3 if (node, card) == (1, 1) and day < 5 else 1)
            yield row(rate, benchmark="memory.read", unit="GB/s", params={"size": str(2**30)}, **names)


def test_the_map_shows_what_the_check_believes_and_every_view_has_an_address(show):
    with show(*noisy_fleet()) as page:
        assert [page.locator(f"#fleet .tile .{level}").count() for level in ("slow", "stale")] == [1, 4]
        go(page, "#fleet .tile .slow")
        for step in (lambda: None, page.reload):
            step()
            page.wait_for_selector("body[data-ready]")
            assert all(fact in page.inner_text("#card") for fact in ("gpu1 card 1", "16511", "GPU-1-1", "580.1"))
            assert title(page, "history") == "memory.read 1GiB | gpu1 card 1 · H100 · cuda · serial 16511"
        page.fill("#search input", "16570")
        go(page, lambda: page.press("#search input", "Enter"))
        assert "gpu7 card 0 healthy" in page.inner_text("#card h2")
        go(page, "#card dd a")
        assert page.locator("#machine tbody tr").count() == 2
        go(page, page.go_back)
        assert "gpu7 card 0" in page.inner_text("#card h2")
        go(page, lambda: page.evaluate("location.hash = ''"))
        page.select_option("#history [aria-label=Device]", index=5)
        before = title(page, "history")
        go(page, page.reload)
        assert title(page, "history") == before


def test_a_phone_and_paper_show_every_value_and_the_newest_day(show):
    with show(*noisy_fleet(), width=390) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert all(cell.bounding_box()["x"] < 300 for cell in page.locator("#tables td.number").all()[:4])
        page.set_viewport_size({"width": 1400, "height": 900})
        page.emulate_media(color_scheme="dark")
        assert page.evaluate("getComputedStyle(document.body).colorScheme") == "dark"
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.locator("#tables tbody tr").count() == 20
        assert page.locator("#history .main-svg").first.bounding_box()["width"] == 640
        assert page.evaluate("getComputedStyle(document.body).colorScheme") != "dark"


def test_imported_logs_open_as_a_calm_comparison_with_the_digits_of_compare(show):
    values = [1234.4999999, 100.5, 12.35, 12.3499999, 1.005, 0.125]
    log = {"source": "clpeak", "date_is_guess": True}
    log |= {"machine_is_guess": True}
    rows = [row(value, machine=f"m{n}", device=f"model {n}", method=str(n), **log) for n, value in enumerate(values)]
    with show(*rows, row("implausible", machine="m0", benchmark="transfer.h2d", **log)) as page:
        assert page.locator("main section").first.get_attribute("id") == "tables"
        assert page.locator("#tables td.number span").all_inner_texts()[:6] == list(map(format_value, values))
        assert page.locator("main .bad").count() == 0
        assert not {"^", "?"} & set(page.inner_text("#tables tbody"))


def test_a_cards_view_hides_no_fault_and_no_doubt(browser, tmp_path):
    lake, file = new_lake(tmp_path / "lake"), tmp_path / "report.html"
    counters = {"counters": {"remap_failed": 1}, "counted_s": 1.0, "counters_added": {}}
    rows = [row(100.0 if node or day > 4 else 70.0, machine=f"gpu{node}", days_ago=day, benchmark=benchmark)
            for node in range(3) for day in range(14) for benchmark in ("compute.fp32", "matrix.fp16")]  # fmt: skip
    rows += [row("failed", machine="gpu1", benchmark="compute.fp64"), row(machine="gpu2", benchmark="k", **counters)]
    publish(lake, *rows)
    next(Path(lake.runs).iterdir()).joinpath("20270101T000000Z-00000bad.parquet").write_text("damaged")
    file.write_text(build_page(lake), encoding="utf-8")
    with open_page(browser, file) as page:
        assert "could not be read" in page.inner_text("#attention .warning")
        go(page, "#fleet .tile .slow")
        assert [page.locator(what).count() for what in ("#findings tbody tr", "#history .chart")] == [2, 2]
        assert "median of 2 healthy peers" in page.text_content("#history .legend")
        assert "No run has recorded" in page.inner_text("#counters")
        go(page, lambda: page.evaluate("location.hash = 'machine=gpu1'"))
        assert "healthy" not in page.inner_text("#card h2") and "because failed" in page.inner_text("#findings")
        go(page, lambda: page.evaluate("location.hash = 'card=GPU-gpu2&part=memory'"))
        assert page.inner_text("#counters tbody").split() == ["A", "remap", "has", "failed", "yes"]
        assert "shows another reading" in page.inner_text("#history .warning")


def test_a_copys_curve_has_its_latency_and_half_size_and_labels_when_zoomed(show):
    copy = {"benchmark": "transfer.h2d", "unit": "GB/s"}
    rows = (row(size / (2000 + size / 50), params={"size": str(size)}, **copy) for size in (4, 2**16, 2**20, 2**28))
    with show(*rows) as page:
        marks = page.locator("#bandwidth .annotation-text").all_text_contents()
        assert marks == ["latency 2.00 \N{MICRO SIGN}s", "half the peak at 97.6 KiB"]
        page.evaluate(
            "void Plotly.relayout(document.querySelector('#bandwidth .js-plotly-plot'), {'xaxis.range': [5, 6]})"
        )
        page.wait_for_selector("#bandwidth .xtick :text('128 KiB')")

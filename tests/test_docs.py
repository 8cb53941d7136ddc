"""The Markdown files lead nowhere that does not exist."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = sorted(page for pattern in ("*.md", "docs/*.md", "data/*.md") for page in ROOT.glob(pattern))
FOLDERS = (".ci", "data", "docs", "examples", "flows", "kernels", "peakflow", "perf", "sql", "tasks", "tests")
# These only look like the repository's paths. They are below the user's data and cache folders.
USERS_FOLDERS = {"peakflow/lake", "peakflow/lakes"}


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\(([^)\s]+)\)", prose(page))
    return [link for link in links if "://" not in link and not resolves(link)]


def missing_paths(page):
    """Of the paths in backticks and in example commands. One with a name in capitals, such as NAME, is a pattern."""
    text = page.read_text()
    code = re.findall(r"`([^`]+)`", prose(page)) + re.findall(r"^(?:    |\$ )(.+)", text, re.M)
    words = {word.strip("\"',") for piece in code for word in piece.split()}
    paths = {word for word in words if "/" in word and word.split("/")[0] in FOLDERS} - USERS_FOLDERS
    named = [path for path in sorted(paths) if not re.search(r"\b(?!README)[A-Z_]{2,}\b", path)]
    return [path for path in named if not any(ROOT.glob(path.rstrip("/")))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_paths_exist(page):
    assert broken_links(page) == []
    assert missing_paths(page) == []


def test_a_broken_link_or_path_is_found(tmp_path):
    (tmp_path / "other.md").write_text("# The `first` page's top\n\n```\n# a comment\n```\n")
    page = tmp_path / "page.md"
    page.write_text(
        "# Here\n\n[a](#here) [b](other.md#the-first-pages-top) [c](https://example.org/x)\n"
        "[d](#there) [e](gone.md) [f](other.md#a-comment)\n"
        "`tests/test_docs.py`, `docs/*.md`, `sql/NAME.sql`, `docs/gone.md`\n\n    python perf/gone.py FOLDER\n"
    )
    assert broken_links(page) == ["#there", "gone.md", "other.md#a-comment"]
    assert missing_paths(page) == ["docs/gone.md", "perf/gone.py"]


def test_the_readme_links_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert linked == {page.name for page in ROOT.glob("docs/*.md")}

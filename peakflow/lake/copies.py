"""Finds the files in runs/ that repeat a run, such as `RUN (1).parquet` or those in `2027-01.bak/`.

sql/queries/lake/shell.sql does the same for the `duckdb` shell.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping

# The names that peakflow gives. Such a file holds the run that it is named after, so it need not be opened.
USUAL_NAME = r"runs/[0-9]{4}-[0-9]{2}/[0-9]{8}T[0-9]{6}Z-(?:import-)?[0-9a-f]{8}\.parquet"
_RUN_ID = slice(len("runs/2027-01/"), -len(".parquet"))

is_usual = re.compile(USUAL_NAME).fullmatch


def repeated_runs(names: Collection[str], run_ids: Callable[[list[str]], Mapping[str, str]]) -> Iterator[list[str]]:
    """The files of each run that has several, with the likeliest original first.

    `run_ids` opens files, and gives the run that each valid one holds.
    """
    odd = [name for name in names if not is_usual(name)]
    if not odd and len({name[_RUN_ID] for name in names}) == len(names):
        return
    files = defaultdict(list)
    for name, run_id in ({name: name[_RUN_ID] for name in names if is_usual(name)} | dict(run_ids(odd))).items():
        files[run_id].append(name)
    for same in files.values():
        if len(same) > 1:
            yield sorted(same, key=lambda name: (not is_usual(name), len(name), name))

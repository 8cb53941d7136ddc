"""Dresses tools' output as launchers, terminals and job scripts do."""

from datetime import UTC, datetime

from peakflow.importers import logs
from peakflow.importers.parsing import Origin

ORIGIN = Origin("file", "desk", True, datetime(2024, 7, 1, tzinfo=UTC), True)
TIME = datetime(2024, 6, 2, 4, 16, 15, tzinfo=UTC)

STAMPS = ("", "2024-06-02T04:16:15Z ", "[2024-06-02 06:16:15+02:00] ", "Jun 02 04:16:15 ", "1717301775.000000 ")
WRITERS = ("{host}: ", "{host}  | ", "[{host}] ", "{rank:2}: ", "[1,{rank}]<stdout>:", "[1,{rank}][{host}:77]<stdout>:")
# As a terminal colours a line, and as `tr -s` and a web page leave its spaces.
DRESSES = (
    lambda line: line,
    lambda line: f"\x1b[1m\x1b[32m{line}\x1b(B\x1b[m\x0f",
    lambda line: " " * line.startswith(" ") + " ".join(line.split()),
    lambda line: " ".join(line.split()),
)
# Drivers and launchers print these at any time.
MESSAGES = (
    "srun: job 4711 queued and waiting for resources",
    "libEGL warning: DRI2: failed to authenticate",
    "Platform detection took a while, retrying",
    "[W] clocks of GPU 0 are locked: see the admin's page",
)
# Job scripts print these before and after a tool.
OTHER_OUTPUT = (
    "Job 42 of user ann\nStarted: Sun Jun  2 04:16:15 UTC 2024",
    "+ module load cuda/12.4\nLoading cuda/12.4",
    "| NVIDIA-SMI 550.54   Driver Version: 550.54   CUDA Version: 12.4 |\n|   0  Toy GPU   31C   70W / 700W |",
    "\nreal\t0m12.345s\nuser\t0m1.000s",
    '{"job": 42, "state": {"is": "running"}}',
    "\n# Size   Bandwidth (MB/s)\n1   2.50\n2   4.75",
    "\nThroughput : 123.45 GB/s",
    "Platform: linux\nBackend: gloo\ndone",
)


def dressed(text, chance):
    """The lines of the text among other output. A document is printed at once, so no message falls inside it."""
    lines = text.splitlines()
    if not text.lstrip().startswith(("{", "<")):
        dress = chance.choice(DRESSES)
        lines = [dress(line) for line in lines]
        for _ in range(chance.randrange(4)):
            place = chance.choice([index for index, line in enumerate(text.splitlines()) if line.strip()])
            lines[place] += f"\n{chance.choice(MESSAGES)}"
    above, below = ("\n".join(chance.sample(OTHER_OUTPUT, chance.randrange(3))) for _ in range(2))
    return "\n".join([above, "", *lines, "", below]).splitlines()


def check_wrapped(texts, chance):
    """Runs each text on a host of its own, with their lines interleaved, and asserts that each gives its own rows."""
    stamp, writer = chance.choice(STAMPS), chance.choice(WRITERS + ("",) * (len(texts) == 1))
    prefixes = [writer.format(host=f"elm{rank}", rank=rank) for rank in range(len(texts))]
    waiting = [
        [stamp + prefix + line for line in dressed(text, chance)] for prefix, text in zip(prefixes, texts, strict=True)
    ]
    turns = [rank for rank, lines in enumerate(waiting) for _ in lines]
    chance.shuffle(turns)
    found = list(logs.rows(logs.read_log("".join(f"{waiting[rank].pop(0)}\n" for rank in turns)), ORIGIN))
    writers = sorted({row["writer"] for row in found}, key=str)
    assert len(writers) == len(texts)
    for rank, text in enumerate(texts):
        own = [row for row in found if row["writer"] == writers[rank]]
        plain = list(logs.rows(logs.read_log(text), ORIGIN))
        assert [_essence(row) for row in own] == [_essence(row) for row in plain]
        for row, alone in zip(own, plain, strict=True):
            if alone["machine_is_guess"]:
                by_rank = f"desk rank {rank}" if len(texts) > 1 else "desk"
                assert row["machine"] in ({f"elm{rank}"} if "host" in writer else {by_rank})
            if stamp and alone["date_is_guess"]:
                assert datetime.fromisoformat(row["measured_at"]).replace(microsecond=0) == TIME


def _essence(row):
    names = ("backend", "platform", "driver", "benchmark", "params", "value", "unit", "status", "source", "method")
    # Squeezing also reaches the spaces inside a name.
    return [row[name] for name in names], row["device_id"].removeprefix(row["machine"]).split()

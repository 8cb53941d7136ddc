"""Facts about this machine, and about the share of it that the job was given."""

import os
import platform
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import cycle
from pathlib import Path
from typing import TypeVar

import psutil

T = TypeVar("T")

_BYTES_FOR_A_THREAD = 16 * 2**20
_most_threads = ContextVar("most_threads", default=8)

_ARM_CORES = {
    ("0x41", "0xd08"): "Cortex-A72",
    ("0x41", "0xd0b"): "Cortex-A76",
    ("0x41", "0xd0c"): "Neoverse N1",
    ("0x41", "0xd40"): "Neoverse V1",
    ("0x41", "0xd49"): "Neoverse N2",
    ("0x41", "0xd4f"): "Neoverse V2",
    ("0x46", "0x001"): "A64FX",
}

# The limit's file, and the kinds of use that cannot be reclaimed: in version 2, and in version 1's memory controller.
_CONTROL_GROUP_NAMES = {
    "": ("memory.max", ("anon", "shmem")),
    "memory": ("memory.limit_in_bytes", ("total_rss", "total_shmem")),
}


def read_text(path: Path) -> str:
    """A kernel-provided file, or nothing where this system lacks it."""
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def cpu_model(root: Path = Path("/")) -> str:
    facts = dict(reversed(_cpu_facts(root)))
    if name := facts.get("model name"):
        return " ".join(name.split())
    # Arm tells only numbers, and a chip may have cores of several kinds.
    parts = dict.fromkeys(text for key, text in _cpu_facts(root) if key == "CPU part")
    maker = facts.get("CPU implementer", "")
    cores = [_ARM_CORES.get((maker, part), f"Arm CPU {maker}:{part}") for part in parts]
    return " + ".join(cores) or facts.get("cpu") or f"{platform.machine()} CPU"


def unnamed_cpu() -> str | None:
    """What release 0.2 called this machine's CPU, if it found no name."""
    return None if "model name" in dict(_cpu_facts(Path("/"))) else f"{platform.machine()} CPU"


def _cpu_facts(root: Path) -> list[tuple[str, str]]:
    return re.findall(r"^(model name|CPU part|CPU implementer|cpu)\s*: *(.+)$", read_text(root / "proc/cpuinfo"), re.M)


def cpus_near(numa_node: int | None) -> set[int]:
    """The job's CPUs on a NUMA node, or all of the job's CPUs if it has none there."""
    allowed = os.sched_getaffinity(0)
    on_node = {int(cpu.name[3:]) for cpu in Path(f"/sys/devices/system/node/node{numa_node}").glob("cpu[0-9]*")}
    return allowed & on_node or allowed


@contextmanager
def spreading_new_threads() -> Iterator[None]:
    """If the block starts a thread for each of the job's CPUs, give each its own.

    Linux can leave fresh threads on one CPU for a second, which halves a reading.
    """
    tasks = Path("/proc/self/task")
    before = set(tasks.iterdir())
    yield
    started = sorted(int(thread.name) for thread in set(tasks.iterdir()) - before)
    cpus = os.sched_getaffinity(0)
    # A driver may add a helper thread. Its workers start one after another, so each still gets another CPU.
    if len(started) >= len(cpus):
        for thread, cpu in zip(started, cycle(cpus)):
            os.sched_setaffinity(thread, {cpu})


def in_parallel(work: Callable[[int, int], T], nbytes: int, unit: int) -> list[T]:
    """Call `work` on ranges of bytes that begin at multiples of `unit`. For host memory, which one core fills slowly.

    Its threads have ended when it returns. A small array stays in the caller's cache, as it would in a program.
    """
    threads = min(nbytes // _BYTES_FOR_A_THREAD, len(os.sched_getaffinity(0)), _most_threads.get())
    if threads < 2:
        return [work(0, nbytes)]
    step = -(-nbytes // (threads * unit)) * unit
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda start: work(start, min(start + step, nbytes)), range(0, nbytes, step)))


@contextmanager
def one_thread() -> Iterator[None]:
    """Inside, `in_parallel` does all of its work in the calling thread."""
    token = _most_threads.set(1)
    try:
        yield
    finally:
        _most_threads.reset(token)


def free_memory(root: Path = Path("/")) -> int:
    """Bytes that can be taken without swapping, within the limits of the job's control groups."""
    free = psutil.virtual_memory().available
    for controller, group in re.findall(r"^\d+:(memory|):/(.*)$", read_text(root / "proc/self/cgroup"), re.MULTILINE):
        limit_file, used = _CONTROL_GROUP_NAMES[controller]
        for level in (Path(group), *Path(group).parents):
            folder = root / "sys/fs/cgroup" / controller / level
            with suppress(ValueError, KeyError):  # no limit at this level
                limit = int(read_text(folder / limit_file))
                usage = dict(line.split() for line in read_text(folder / "memory.stat").splitlines())
                free = min(free, limit - sum(int(usage[name]) for name in used))
    return free

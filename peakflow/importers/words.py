"""Tells a word that may be a machine's name from those that people give to files, folders and headings."""

import re

_COMMON = frozenset(
    """
    clpeak clpeak1 clpeak2 nvbandwidth nvb bandwidthtest oclbandwidthtest babelstream stream nccl rccl all reduce
    allreduce gather allgather scatter alltoall broadcast sendrecv peakflow cuda opencl ocl cl vulkan rocm hip omp
    openmp bandwidth bw latency compute memory mem transfer pcie link h2d d2h d2d htod dtoh dtod pinned paged pageable
    shmoo quick single double half float int fp bf perf performance bench benchmark test check acceptance baseline log
    out output stdout stderr err txt text csv json xml result data report summary table drop import inbox archive run
    job slurm pbs task step stage round pass trial try attempt iter iteration rep repeat loop case config size nightly
    night daily day weekly week month year date time today latest last first second next new old before after backup
    copy tmp temp scratch work home user root mnt srv var opt share shared project src build bin doc download info debug
    warning warn error note driver version release kernel bios firmware device card main start starting started begin
    end done finished running testing checking passed failed fail ok success changed rc amd intel nvidia gpu cpu node
    machine server localhost host hostname on of at for the and with from to in is now utc gmt am pm mon tue wed thu fri
    sat sun monday tuesday wednesday thursday friday saturday sunday jan feb mar apr may jun jul aug sep oct nov dec
    january february march april june july august september october november december spring summer autumn
    fall winter
    """.split()  # noqa: SIM905
)
_NUMBERED_MACHINE = re.compile(r"(?i)(gpu|cpu|node|machine|server|host|compute|bench|amd|intel|nvidia)-?[0-9]")
_DATE_OR_VERSION = re.compile(r"(?i)(19|20)[0-9]{2}[-_.]?[0-9]{2}[-_.]?[0-9]{2}([-_t ][0-9:_-]+z?)?|\bv[0-9][0-9.]*")


def is_common(name: str) -> bool:
    """Whether it has only numbers and words such as `clpeak` or `run`, which say nothing of the machine."""
    name = _DATE_OR_VERSION.sub(" ", name)
    return not _NUMBERED_MACHINE.search(name) and all(
        word in _COMMON or all(map(_is_common_word, re.findall(r"\D+", word)))
        for word in re.findall(r"[^\W_]+", name.lower())
    )


def is_anonymous(name: str) -> bool:
    """Whether it is common, and has no number that could be a machine's."""
    words = re.findall(r"[^\W_]+", _DATE_OR_VERSION.sub(" ", name.lower()))
    return is_common(name) and all(word in _COMMON or word.isalpha() for word in words)


def _is_common_word(word: str) -> bool:
    without_ending = re.sub(r"(test|bench|check|perf|log|bw)?s?$", "", word, count=1)  # as in `gputests`
    return not _COMMON.isdisjoint((word, word.removesuffix("s"), without_ending))


def is_like_host(name: str) -> bool:
    """Such as `gpu01` or `node-7.lab.org`. Any other word that is not common may be a machine's name too."""
    return bool(re.fullmatch(r"(?i)[a-z][a-z-]*[0-9][a-z0-9.-]*", name)) and not is_common(name)

"""The columns of a run's file. docs/lake.md says what each one means."""

from enum import StrEnum
from typing import Any

# Raise it only when a reader of the present version would misread a file.
# A new column, or a new field in a struct, needs no new version. Never change the type of either.
FORMAT_VERSION = 1
FORMAT_KEY = "peakflow_format"

Row = dict[str, Any]

# The row that stands for a GPU which is on the bus but which no back end can use.
DISCOVERY_BENCHMARK = "device.discovery"
# The `device` of a log that does not name it. Such devices may be of any model, so they have no peers.
UNNAMED_DEVICE = "unnamed device"


class Status(StrEnum):
    OK = "ok"
    UNSUPPORTED = "unsupported"
    WRONG = "wrong"
    IMPLAUSIBLE = "implausible"
    FAILED = "failed"
    TIMEOUT = "timeout"
    INTERRUPTED = "interrupted"
    BUSY = "busy"
    DISTURBED = "disturbed"


TROUBLE = frozenset(Status) - {Status.OK, Status.UNSUPPORTED}

# What a point can load. sql/macros/part_of.sql knows it for the built-in benchmarks.
PARTS = ("cores", "tensor", "memory", "link", "fabric", "host")

# The keys of `counters` that tell a state. The others only grow, until the driver is loaded again.
COUNTER_STATES = (
    "memory_temperature_c", "nvlinks_up", "recovery_action", "remap_pending", "remap_failed", "sram_threshold_exceeded",
)  # fmt: skip

SERIES_COLUMNS = ("device_id", "backend", "platform", "benchmark", "params", "timer", "source", "method")

COLUMNS = {
    "run_id": "varchar",
    "measured_at": "timestamptz",
    "machine": "varchar",
    "device": "varchar",
    "device_id": "varchar",
    "backend": "varchar",
    "platform": "varchar",
    "driver": "varchar",
    "benchmark": "varchar",
    "params": "map(varchar, varchar)",
    "value": "double",
    "unit": "varchar",
    "higher_is_better": "boolean",
    "status": "varchar",
    "reason": "varchar",
    "series": "varchar",
    # How the value was obtained
    "samples": "double[]",
    "noise_pct": "double",
    "timer": "varchar",
    "hardware_limit": "double",
    "launch_shape": "varchar",
    "tuning_axes": "varchar[]",
    "part": "varchar",
    "phases_us": "map(varchar, double)",
    "trace": "struct(elapsed_s double, value double, clock_mhz double, temperature_c double,"
    " power_w double, throttle_reasons varchar[])[]",
    "tested_bytes": "bigint",
    "sweep": "varchar",
    "job_id": "varchar",
    "job_gpus": "integer[]",
    "source": "varchar",
    "source_version": "varchar",
    "method": "varchar",
    "compiler_version": "varchar",
    "blas_version": "varchar",
    # The GPU's state as the samples ended
    "clock_mhz": "double",
    "memory_clock_mhz": "double",
    "temperature_c": "double",
    "power_w": "double",
    "throttle_reasons": "varchar[]",
    "pcie_generation": "integer",
    "pcie_width": "integer",
    "other_processes": "integer",
    "host_load": "double",
    "cpu_wait_pct": "double",
    "cards_working": "integer",
    # On a card's first row in a run
    "counters": "map(varchar, double)",
    "counters_added": "map(varchar, double)",
    "counted_s": "double",
    "xids": "integer[]",
    # The device and its host
    "device_kind": "varchar",
    "compute_units": "integer",
    "memory_bytes": "bigint",
    "serial": "varchar",
    "vbios": "varchar",
    "part_number": "varchar",
    "pci_address": "varchar",
    "pcie_slot_width": "integer",
    "numa_node": "integer",
    "power_limit_w": "double",
    "ecc": "boolean",
    "mig": "boolean",
    "host_cpu": "varchar",
    "host_kernel": "varchar",
    # Imported rows
    "source_file": "varchar",
    "source_file_id": "varchar",
    "machine_is_guess": "boolean",
    "date_is_guess": "boolean",
    "import_key": "varchar",
}

NOTE_COLUMNS = {
    "note_id": "varchar",
    "noted_at": "timestamptz",
    "kind": "varchar",
    "subject": "varchar",
    "is_undo": "boolean",
    "why": "varchar",
    "author": "varchar",
    "details": "map(varchar, varchar)",
}

# The kind of note that takes a run out of the views.
RETRACT = "retract"

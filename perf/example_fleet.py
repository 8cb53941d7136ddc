"""Makes the lake of an imaginary fleet with a few typical faults, for the picture of the report.

python perf/example_fleet.py LAKE
"""

import argparse
from dataclasses import replace
from pathlib import Path

from synthetic import Fleet, Step, write_lake

FLEET = Fleet(nodes=14, gpus=8, nights=60, points=100, seed=1)
_HOT = {"clock_mhz": 1740.0, "throttle_reasons": ["sw_thermal_slowdown"], "temperature_c": 87}
_FAULTS = (
    Step(22, sets={"driver": "580.82.07"}),
    Step(44, -50, device_id=FLEET.device_id(9, 5), part="link", sets={"pcie_width": 8}),
    Step(50, -31, machine=FLEET.machine(3), part="link"),
    Step(53, -12, device_id=FLEET.device_id(12, 2), part="cores", sets=_HOT),
    Step(0, -9, device_id=FLEET.device_id(6, 7), part="memory"),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lake", type=Path)
    if (folder := parser.parse_args().lake).exists():
        parser.error(f"{folder} exists, and made-up rows must not join a real lake")
    write_lake(replace(FLEET, steps=_FAULTS), folder)


if __name__ == "__main__":
    main()

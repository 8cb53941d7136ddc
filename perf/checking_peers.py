"""asv's and Apache Otava's detectors, with their defaults. checking.py runs this in an environment that has them.

Reads a JSON list of series, and prints for each detector the changes of each series and the CPU seconds taken.
"""

import json
import sys
import time

from asv.step_detect import detect_steps
from otava.analysis import compute_change_points

DETECTORS = {
    "asv": lambda series: [step[0] for step in detect_steps(series)[1:]],
    "Otava": lambda series: [change.index for change in compute_change_points(series)[0]],
}

if __name__ == "__main__":
    all_series, answers = json.load(sys.stdin), {}
    for name, detect in DETECTORS.items():
        began = time.process_time()
        answers[name] = [detect(series) for series in all_series], time.process_time() - began
    json.dump(answers, sys.stdout, default=int)

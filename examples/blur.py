import numpy as np

from peakflow.benchmarks import Output, Trial, benchmark, count, repeated, tuning

AXES = [count("size", 2**24), tuning(count("group", 256)), tuning(count("per_item", 1))]


@benchmark("lab.blur", "GB/s", AXES, where=lambda axes: axes["group"] * axes["per_item"] <= 1024)
def blur(device, size, group, per_item):
    """A three-point mean in fp32. Counts 4 bytes read and 4 written for each element."""
    values = np.random.default_rng().random(size + 2, np.float32)
    out = Output(device, (values[:-2] + values[1:-1] + values[2:]) / 3, tolerance=1e-6)
    kernel = device.kernel("blur.cl", "blur", {"GROUP_SIZE": group, "PER_ITEM": per_item})
    groups = -(-size // (group * per_item))
    launch = kernel.bind(groups, group, out.buffer, device.put(values), np.uint64(size))
    return Trial(run=repeated(launch), work=8 * size, poison=out.poison, check=out.check)

"""Method versions. A row's `method` is part of its series, so a new version starts a new history."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from peakflow.backends.info import DeviceInfo
from peakflow.backends.source import kernel_text

# One text for all devices, or one for each group of devices, such as {"all": "2", "cuda": "3", "opencl gpu": "4"}.
# The last entry that fits a device counts, so add each new version at the end.
Version = str | int | Mapping[str, str]

_DEVICE_WORDS = ("all", "opencl", "cuda", "gpu", "cpu", "accelerator")


def parse_version(version: Version) -> dict[str, str]:
    entries = dict(version) if isinstance(version, Mapping) and version else {"all": version}
    for devices, text in entries.items():
        if type(text) not in (str, int) or not re.fullmatch(r"[\w.+-]{1,64}", str(text)):
            raise ValueError(f'the version cannot be {text!r}; write a short word or number, such as "3"')
        if next(iter(entries)) != "all" or not set(str(devices).split()) <= set(_DEVICE_WORDS):
            raise ValueError(f'versions for some devices start with "all", and use only {", ".join(_DEVICE_WORDS)}')
    return {devices: str(text) for devices, text in entries.items()}


def version_on(device: DeviceInfo, versions: Mapping[str, str]) -> str:
    words = {"all", device.backend, device.kind}
    return [text for devices, text in versions.items() if set(devices.split()) <= words][-1]


def digest(python: str, kernels: Sequence[str | Path]) -> str:
    """The version of a user's benchmark that declares none: a hash of its code without comments and white space.

    Labs' histories are stored under these, so no part of the recipe may ever change, the salt included.
    """
    python = re.sub(r'^\s*""".*?"""|(?<!\S)#\s[^\n]*', "", python, flags=re.S | re.M)
    salt = Path(__file__).with_name("digest_salt.txt").read_text(encoding="utf-8")
    device_code = re.sub(r"//[^\n]*", "", "".join(map(kernel_text, kernels)))
    code = re.sub(r"\s+", "", python + salt + device_code + "{'opencl':(),'cuda':('--std=c++17',)}")
    return f"2.{hashlib.sha256(code.encode()).hexdigest()[:8]}"

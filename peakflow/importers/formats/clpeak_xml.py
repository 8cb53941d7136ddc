"""The XML of clpeak 1 (platform, device, test) and of clpeak 2 (run, category, test)."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from xml.etree import ElementTree
from xml.parsers.expat import ErrorString

from peakflow.importers.formats import clpeak
from peakflow.importers.parsing import Block, Document, Log, Result, Unreadable


def read(block: Block) -> Log:
    text = block.text
    if "<!DOCTYPE" in text:
        raise Unreadable("clpeak writes no DOCTYPE, and entities are not expanded")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        line = block.line_in_file(error.position[0])
        raise Unreadable(f"the XML is damaged or cut off ({ErrorString(error.code)})", line) from error
    if "format_version" not in root.attrib:
        return clpeak.log(_version_1(root), "1")
    clpeak.require_format(root.attrib["format_version"])
    return clpeak.log(clpeak.from_entries(_version_2(root), root.get("clpeak_version")), "2")


def _version_2(root: ElementTree.Element) -> Iterator[tuple[None, dict[str, str]]]:
    for run in root.iter("run"):
        facts = {prop.get("name"): prop.get("value", "") for prop in run.iter("prop")}
        about = run.attrib | {"compute_units": facts.get("Compute units") or facts.get("SMs", "")}
        for test in run.iter("test"):
            for metric in test.iter("metric"):
                names = {"test": test.get("name", ""), "metric": metric.get("name", "")}
                yield None, about | test.attrib | metric.attrib | names | {"value": metric.text or ""}


def _version_1(root: ElementTree.Element) -> Iterator[Result]:
    for platform in root.iter("platform"):
        models: Counter[str] = Counter()
        # After an error clpeak 1 leaves a tag open, so that what follows nests inside it. Hence no fixed depths.
        card = None
        for element in platform.iter():
            if element.tag == "platform" and element is not platform:
                break
            if element.tag == "device":
                name, driver, units = (element.get(key, "") for key in ("name", "driver_version", "compute_units"))
                model = clpeak.device(name, "opencl", platform.get("name", ""), driver, units)
                card = replace(model, ordinal=models[name])
                models[name] += 1
            elif card and (unit := element.get("unit")):
                is_latency = element.tag == "kernel_launch_latency" and (element.text or "").strip()
                for metric in [element] if is_latency else element:
                    if is_latency or (not len(metric) and not metric.attrib):
                        label = "dispatch" if is_latency else metric.tag
                        yield clpeak.result(card, element.tag, label, unit, metric.text or "")


FORMAT = Document(read, has=r"\A\s*(<[?!].{0,200})?<clpeak(?![^\s/>])")

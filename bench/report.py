#!/usr/bin/env python3
"""Prints the tables of a file of results, or publishes them.

Publishing replaces what stands between `<!-- PART -->` and `<!-- /PART -->` in docs/performance.md,
for each part that the file holds, and draws docs/speed.svg.
"""

import argparse
import math
import statistics
import sys
import textwrap
from collections.abc import Callable, Iterable
from pathlib import Path

import chart
import networks
from cases import TITLES
from program import ROOT
from results import Entry, Key, Results, replace_file
from timing import Failure

DOCS = ROOT / "docs"
OUTSIDE_THE_MEAN = {"realesrgan-x2"}  # It would count one network twice.
PEERS = {"cuda-graph": "PyTorch", "ncnn": "ncnn", "compile": "PyTorch"}
PEERS |= dict.fromkeys(["onnxruntime-fp32", "onnxruntime-fp16"], "ONNX Runtime")
STARTS = {
    "warm": "Shader caches warm",
    "cold": "Shader caches cold",
    "cold-disk": "Cold, and the file read from disk",
}

Row = dict[str, str]


def cell(value: float | None, spec: str, unit: float = 1) -> str:
    return "-" if value is None else format(value / unit, spec)


def ratio(above: Entry, below: Entry, key: str = "median_ms") -> float | None:
    return float(above[key] / below[key]) if above.get(key) and below.get(key) else None


def geometric_mean(ratios: Iterable[float | None]) -> float | None:
    """None if one is missing: a mean of the rest might flatter."""
    ratios = list(ratios)
    known = [value for value in ratios if value]
    return statistics.geometric_mean(known) if known and known == ratios else None


def measured(results: Results, part: str) -> list[str]:
    return [network for network in TITLES if network in results.parts.get(part, {})]


def input_shape(entry: Entry) -> list[int]:
    return list(entry["inputs"][0]["shape"]) if entry else []


def spelled(shape: list[int]) -> str:
    return "x".join(map(str, shape)) or "-"


def against_pytorch(results: Results) -> list[Row]:
    rows = []
    for network in measured(results, "pytorch"):
        ours, graph, compiled = results.row("pytorch", network, "pumice", "cuda-graph", "compile")
        rows.append(
            {
                "Network": TITLES[network],
                "Input": spelled(input_shape(ours)),
                "Pumice": cell(ours.get("median_ms"), ".3f"),
                "CUDA graph": cell(graph.get("median_ms"), ".3f"),
                "Speed-up": cell(ratio(graph, ours), ".2f"),
                "`torch.compile`": cell(compiled.get("median_ms"), ".3f"),
                "Speed-up on that": cell(ratio(compiled, ours), ".2f"),
                "Pumice with a copy": cell(ours.get("copying_ms"), ".3f"),
                "Dispatches": cell(ours.get("dispatches"), ".0f"),
                "Error": cell(ours.get("error"), ".1e"),
                "PyTorch's error": cell(graph.get("error"), ".1e"),
            }
        )
    return rows


def speedup_on_ncnn(results: Results, network: str, contender: str) -> float | None:
    theirs, ours = results.row("ncnn", network, "ncnn", contender)
    return ratio(theirs, ours)


def against_ncnn(results: Results) -> list[Row]:
    def row(network: str) -> Row:
        ours, masked, theirs = results.row("ncnn", network, "pumice", "no-matrices", "ncnn")
        return {
            "Network": TITLES[network],
            "Pumice": cell(ours.get("median_ms"), ".3f"),
            "ncnn": cell(theirs.get("median_ms"), ".3f"),
            "Speed-up": cell(ratio(theirs, ours), ".1f"),
            "No matrices": cell(masked.get("median_ms"), ".3f"),
            "Its speed-up": cell(ratio(theirs, masked), ".1f"),
            "Dispatches": cell(ours.get("dispatches"), ".0f"),
            "Device MB": cell(ours.get("device_bytes"), ".1f", 1e6),
            "Pumice load s": cell(ours.get("load_ms"), ".2f", 1e3),
            "ncnn load s": cell(theirs.get("load_ms"), ".1f", 1e3),
            "Error": cell(ours.get("error"), ".1e"),
            "ncnn's error": cell(theirs.get("error"), ".1e"),
        }

    counted = [network for network in networks.NETWORKS if network not in OUTSIDE_THE_MEAN]
    mean = {"Network": "**Geometric mean**"}
    for title, contender in (("Speed-up", "pumice"), ("Its speed-up", "no-matrices")):
        value = geometric_mean(speedup_on_ncnn(results, name, contender) for name in counted)
        mean[title] = f"**{value:.1f}**" if value else "-"
    present = measured(results, "ncnn")
    return [
        *(row(network) for network in present if network in counted),
        mean,
        *(row(network) for network in present if network not in counted),
    ]


def scaling(results: Results) -> list[Row]:
    rows = []
    for network in measured(results, "scaling"):
        elements = {
            size: math.prod(map(int, size.split("x"))) for size in results.parts["scaling"][network]
        }
        sizes = sorted(elements, key=elements.__getitem__)
        first = results.get(Key("scaling", network, sizes[0]))
        for size in sizes:
            entry = results.get(Key("scaling", network, size))
            rows.append(
                {
                    "Network": TITLES[network],
                    "Input": size,
                    "Pixels, times": cell(elements[size] / elements[sizes[0]], ".0f"),
                    "Pumice": cell(entry.get("median_ms"), ".3f"),
                    "Time, times": cell(ratio(entry, first), ".1f"),
                    "With a copy": cell(entry.get("copying_ms"), ".3f"),
                    "That, times": cell(ratio(entry, first, "copying_ms"), ".1f"),
                    "Device MB": cell(entry.get("device_bytes"), ".1f", 1e6),
                    "Memory, times": cell(ratio(entry, first, "device_bytes"), ".1f"),
                }
            )
    return rows


def starting(results: Results) -> list[Row]:
    columns = {"First result": "first_result_ms", "Whole process": "process_ms", "Open": "open_ms"}
    columns |= {name.title(): f"{name}_ms" for name in ("import", "lower", "weights", "compile")}
    return [
        {"Start": f"{TITLES[key.network]}: {STARTS[key.contender]}"}
        | {title: cell(results.get(key).get(name), ".0f") for title, name in columns.items()}
        for key in results.entries("start")
    ]


def on_webgpu(results: Results) -> list[Row]:
    rows = [{"Network": TITLES[network]} for network in measured(results, "webgpu")]
    mean = {"Network": "**Geometric mean**"}
    for precision in ("fp32", "fp16"):
        speedups = []
        for row, network in zip(rows, measured(results, "webgpu"), strict=True):
            names = f"pumice-{precision}", f"onnxruntime-{precision}"
            ours, theirs = results.row("webgpu", network, *names)
            speedups.append(ratio(theirs, ours))
            row[f"Pumice, {precision}"] = cell(ours.get("median_ms"), ".2f")
            row[f"ONNX Runtime, {precision}"] = cell(theirs.get("median_ms"), ".2f")
            row[f"Speed-up, {precision}"] = cell(speedups[-1], ".1f")
        value = geometric_mean(speedups)
        mean[f"Speed-up, {precision}"] = f"**{value:.1f}**" if value else "-"
    for row, network in zip(rows, measured(results, "webgpu"), strict=True):
        portable = results.get(Key("webgpu", network, "no-matrices"))
        row["Vulkan without matrices, fp16"] = cell(portable.get("median_ms"), ".2f")
    return [*rows, mean]


SECTIONS: dict[str, Callable[[Results], list[Row]]] = {
    "pytorch": against_pytorch,
    "ncnn": against_ncnn,
    "scaling": scaling,
    "start": starting,
    "webgpu": on_webgpu,
}


def table(rows: list[Row]) -> str:
    fullest = max(rows, key=len)
    titles = list(fullest)
    lines = [titles, *([row.get(title, "") for title in titles] for row in rows)]
    head, *body = (f"| {' | '.join(line)} |" for line in lines)
    return "\n".join([head, "|---" + "|--:" * (len(titles) - 1) + "|", *body])


def on_other_devices(results: Results, part: str) -> dict[Key, str]:
    return {
        key: entry["device"]
        for key, entry in results.entries(part).items()
        if key.contender in PEERS and entry.get("device") not in (None, results.setup["device"])
    }


def caption(results: Results, part: str) -> str:
    setup, entries = results.setup, results.entries(part)
    peers = {
        f"{PEERS[key.contender]} {entry['version']}"
        for key, entry in entries.items()
        if key.contender in PEERS and "version" in entry
    }
    mask = f" with `--mask {setup['mask']}`" if setup["mask"] else ""
    runs = "" if part == "start" else f", medians of {setup['runs']} runs"
    sentences = [
        f"Milliseconds{runs}, on {setup['device']} with the driver {setup['driver']};",
        f"the host is {setup['processor']}.",
        ", ".join([f"Pumice {setup['version']}{mask}", *sorted(peers)]) + ".",
    ]
    if setup["rehearsal"]:
        sentences.append("**A rehearsal: these figures mean nothing.**")
    if len({entry["boot"] for entry in entries.values()}) > 1:
        sentences.append("Parts of this table were measured on different machines of that kind.")
    for key, device in on_other_devices(results, part).items():
        sentences.append(f"**{TITLES[key.network]}, {key.contender}, ran on {device}.**")
    for key, entry in entries.items():
        if "failure" in entry:
            sentences.append(f"{TITLES[key.network]}, {key.contender}, failed.")
    return textwrap.fill(" ".join(sentences), 120, break_on_hyphens=False)


def section(results: Results, part: str) -> str:
    return f"{caption(results, part)}\n\n{table(SECTIONS[part](results))}"


def whole(results: Results) -> str:
    """Every table, and then the cause of each failure."""
    parts = [part for part in SECTIONS if part in results.parts]
    blocks = [f"## {part}\n\n{section(results, part)}" for part in parts]
    blocks += [
        f"FAILED {' '.join(key)}: {textwrap.shorten(entry['failure'], 300)}"
        for part in parts
        for key, entry in results.entries(part).items()
        if "failure" in entry
    ]
    return "\n\n".join(blocks)


def speed_chart(results: Results) -> str | None:
    """Each peer is set against the time that Pumice had under the same conditions."""
    groups = []
    for network in measured(results, "pytorch"):
        ours, graph, compiled = results.row("pytorch", network, "pumice", "cuda-graph", "compile")
        on_ncnn = speedup_on_ncnn(results, network, "pumice")
        speeds = [ratio(ours, compiled), ratio(ours, graph), 1 / on_ncnn if on_ncnn else None]
        if ours and any(speeds):
            bars = [chart.Bar(speed, f"{speed:.0%}") if speed else None for speed in speeds]
            own = chart.Bar(1, f"{ours['median_ms']:.2f} ms")
            groups.append(chart.Group(TITLES[network], [own, *bars]))
    if not groups:
        return None
    return chart.draw(
        "Speed relative to Pumice: higher is faster",
        f"From host input to host output, batch 1, fp16, on {results.setup['device']}",
        ["Pumice", "torch.compile, CUDA graph", "PyTorch, CUDA graph", "ncnn, Vulkan"],
        groups,
    )


def publish(results: Results, docs: Path) -> None:
    if results.setup["rehearsal"] or results.setup["kind"] in ("cpu", "software"):
        raise Failure("only a full-size run on a real GPU can be published")
    page = docs / "performance.md"
    text = page.read_text(encoding="utf-8")
    for part in results.parts:
        for key, device in on_other_devices(results, part).items():
            raise Failure(f"{' '.join(key)} ran on {device}, and Pumice on another device")
        before, opening, rest = text.partition(f"<!-- {part} -->\n")
        _, closing, after = rest.partition(f"\n<!-- /{part} -->")
        if not closing:
            raise Failure(f"{page} lacks the marks <!-- {part} --> and <!-- /{part} -->")
        text = f"{before}{opening}\n{section(results, part)}\n{closing}{after}"
    if picture := speed_chart(results):
        replace_file(docs / "speed.svg", picture)
    replace_file(page, text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="as compare.py has written them")
    parser.add_argument("--publish", action="store_true", help="write into docs/ too")
    args = parser.parse_args()
    try:
        results = Results(args.results)
        print(whole(results))
        if args.publish:
            publish(results, DOCS)
    except (Failure, OSError) as error:
        print(f"report.py: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Times a 4-bit language model in Pumice, beside the dispatch floor and PyTorch under a CUDA graph.

The model has the architecture of SmolLM2-135M, and seeded weights. If its file is missing it is
exported, which needs ExecuTorch; timing needs only PyTorch. Each time is from tokens on the host to
logits on the host, and is taken once those logits have matched fp32 PyTorch's.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

import report
import seeded_decoder
from cuda_graph import Replay
from program import ROOT, Pumice
from timing import Failure, checked_error, median_ms
from torch_decoder import Decoder
from torch_runner import choose_device

sys.path.insert(0, str(ROOT / "examples/chat"))
sys.path.insert(0, str(ROOT / "build/python"))

import pumice
from runner import Runner


@dataclass(frozen=True)
class Task:
    title: str
    before: int  # Tokens that the cache holds already.
    count: int

    def tokens(self, config: dict[str, Any]) -> torch.Tensor:
        shape = 1, self.before + self.count
        return torch.from_numpy(np.random.default_rng(0).integers(config["vocab_size"], size=shape))


TASKS = [Task("Decoding after 128 tokens", 128, 1), Task("Prefill of 512 tokens", 0, 512)]


def export(config: dict[str, Any], path: Path) -> None:
    import export_model

    weights = seeded_decoder.weights(config, quantized=False)
    tensors = {name: torch.from_numpy(array) for name, array in weights.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    export_model.export(config, tensors, export_model.Recipe(search_scales=False), path)


def floor_ms(program: Pumice, waves: int) -> float:
    """The time of that many dispatches that each wait for the last, and do next to nothing."""
    lines = ["7767517", f"{waves + 1} {waves + 1}", "Input input 0 1 v0"]
    lines += [f"Softmax s{i} 1 1 v{i} v{i + 1} 0=0 1=1" for i in range(waves)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "chain.param")
        path.write_text("\n".join(lines))
        flags = ["--shape", "8", "--device", program.device, "--runs", program.runs, "--json"]
        return float(json.loads(program("bench", path, "--random-weights", *flags))["median_ms"])


def time_pumice(runner: Runner, task: Task, tokens: list[int], expected: Any, runs: int) -> float:
    def step() -> Any:
        runner.position = task.before
        return runner.feed(tokens[task.before :])

    if task.before:
        runner.feed(tokens[: task.before])
    checked_error(step(), expected)
    return median_ms(step, runs)


def time_pytorch(model: Decoder, task: Task, tokens: Any, expected: Any, runs: int) -> float:
    device = model.table.device
    if task.before:
        model(tokens[:, : task.before].to(device), torch.zeros(1, dtype=torch.long, device=device))
    replay = Replay(model, [tokens[:, task.before :], torch.tensor([task.before])], str(device))
    replay()
    checked_error(replay.outputs[0][0].numpy(), expected)
    return median_ms(replay, runs)


def measure(task: Task, config: dict[str, Any], args: argparse.Namespace) -> report.Row:
    """PyTorch's cache is no longer than the task needs, since its attention reads all of it."""
    weights, tokens = seeded_decoder.weights(config, quantized=True), task.tokens(config)
    context = -(-tokens.numel() // 16) * 16
    reference = Decoder(config, weights, context, "cpu", torch.float32)
    expected = reference(tokens, torch.tensor([0]))[0].numpy()

    chosen = pumice.Device(args.device, mask=args.mask or None)
    with pumice.load(args.file, chosen, "fp16", no_fallback=True) as model:
        ours = time_pumice(Runner(model), task, tokens[0].tolist(), expected, args.runs)
        gpu, plan = model.device.name, model.plan
    assert plan
    floor = floor_ms(Pumice(ROOT / "build/pumice", args.device, args.runs), plan.barriers + 1)

    device, peer_gpu = choose_device(gpu, cpu_will_do=args.rehearse)
    peer = Decoder(config, weights, context, device, torch.float16)
    theirs = time_pytorch(peer, task, tokens, expected, args.runs)
    print(f"{task.title}: Pumice on {gpu}, PyTorch {torch.__version__} on {peer_gpu}")
    return {
        "Task": task.title,
        "Pumice, ms": f"{ours:.3f}",
        "Tokens/s": f"{task.count / ours * 1e3:.0f}",
        "Dispatches": str(plan.dispatches),
        "Their floor, ms": f"{floor:.3f}",
        "CUDA graph, ms": f"{theirs:.3f}",
        "Speed-up": f"{theirs / ours:.2f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("file", type=Path, nargs="?", default=ROOT / "build/decoder.pte", help="the exported model")
    add("--export-only", action="store_true", help="to time it on another machine")
    add("--device", default="vulkan:0", help="from `pumice devices` (default: the best)")
    add("--mask", default="", help="features that Pumice leaves unused")
    add("--runs", type=int, default=200, help="timed runs of each task (default: 200)")
    add("--rehearse", action="store_true", help="a tiny model, for which PyTorch may use the CPU")
    args = parser.parse_args()
    config = seeded_decoder.TINY if args.rehearse else seeded_decoder.FULL
    if not args.file.exists():
        export(config, args.file)
    try:
        if not args.export_only:
            print(report.table([measure(task, config, args) for task in TASKS]))
    except (Failure, pumice.Error, OSError) as error:
        sys.exit(f"decoder.py: {error}")


if __name__ == "__main__":
    main()

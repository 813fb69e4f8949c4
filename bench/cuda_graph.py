"""PyTorch at its fastest from host to host: uploads, work and downloads in one CUDA graph."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

WARM_UP_CALLS = 3


class Replay:
    """Write `inputs`, call it, and read `outputs`: lists of pinned tensors on the host.

    `function` takes tensors on the device and gives one or a tuple. It must neither wait for the
    device nor read from it. It is called a few times first, so reset whatever state it changes,
    in place. On the device "cpu" there is no graph, which lets a benchmark be tried anywhere.
    """

    def __init__(
        self, function: Callable[..., Any], inputs: Sequence[torch.Tensor], device: str = "cuda"
    ) -> None:
        self.function = function
        self.pinned = torch.device(device).type == "cuda"
        self.inputs = [self.on_host(x).copy_(x) for x in inputs]
        self.staged = [x.to(device, copy=True) for x in self.inputs]
        self.outputs = [self.on_host(y) for y in self.compute()]
        self.graph = self.capture() if self.pinned else None

    def on_host(self, like: torch.Tensor) -> torch.Tensor:
        return torch.zeros(like.shape, dtype=like.dtype, pin_memory=self.pinned)

    def compute(self) -> Sequence[torch.Tensor]:
        with torch.no_grad():
            results = self.function(*self.staged)
        return [results] if isinstance(results, torch.Tensor) else results

    def enqueue(self) -> None:
        for staged, host in zip(self.staged, self.inputs, strict=True):
            staged.copy_(host, non_blocking=True)
        for host, result in zip(self.outputs, self.compute(), strict=True):
            host.copy_(result, non_blocking=True)

    def capture(self) -> torch.cuda.CUDAGraph:
        # Autotuning and lazy set-up must be over before the capture, which runs on a side stream.
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(WARM_UP_CALLS):
                self.enqueue()
        torch.cuda.synchronize()

        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=side):
            self.enqueue()
        torch.cuda.synchronize()
        for output in self.outputs:
            output.zero_()  # What is checked afterwards must come from a replay.
        return graph

    def __call__(self) -> None:
        if self.graph is None:
            self.enqueue()
        else:
            self.graph.replay()
            torch.cuda.synchronize()

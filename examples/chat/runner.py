"""A language model in a .pte file: all the calls that it needs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

import pumice


class Runner:
    """Its keys and values stay on the device. `position` counts the tokens that they stand for."""

    def __init__(self, model: pumice.Model) -> None:
        self.model = model
        (self.context,) = self.constant("get_max_context_len")
        self.reset()

    def constant(self, method: str) -> list[int]:
        """The exporter stores facts about a model as methods without inputs."""
        return [int(value) for output in self.model.method(method).run() for value in output.flat]

    def feed(self, tokens: Sequence[int]) -> NDArray[np.float32]:
        """Gives the logits of the token after these."""
        (logits,) = self.model.run([tokens], [self.position])
        self.position += len(tokens)
        return logits.ravel()

    def reset(self) -> None:
        self.model.reset()
        self.position = 0

"""Chats with a model that export_model.py has written. Needs the packages pumice and tokenizers.

python examples/chat/chat.py build/chat
"""

import argparse
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import pumice
from runner import Runner

SYSTEM = "You are a helpful AI assistant."
CANDIDATES = 40  # Only the likeliest tokens are drawn from.


class Chat:
    """A conversation in ChatML, the format of SmolLM2's turns."""

    def __init__(self, runner: Runner, tokenizer: Path, system: str, temperature: float) -> None:
        self.runner, self.system, self.temperature = runner, system, temperature
        self.tokenizer = Tokenizer.from_buffer(tokenizer.read_bytes())
        self.tokenizer.encode_special_tokens = True  # What the user types stays text.
        begin, end = map(self.tokenizer.token_to_id, ["<|im_start|>", "<|im_end|>"])
        if begin is None or end is None:
            raise pumice.ModelError(f"{tokenizer} lacks <|im_start|>, so this is no ChatML model")
        self.begin, self.end = begin, end
        self.stops = {self.end, *runner.constant("get_eos_ids")}
        self.random = np.random.default_rng()
        self.restart()

    def restart(self) -> None:
        self.runner.reset()
        self.unread = self.turn("system", self.system)

    def encode(self, words: str) -> list[int]:
        words = words.encode(errors="surrogateescape").decode(errors="replace")  # Stray bytes.
        return list(self.tokenizer.encode(words, add_special_tokens=False).ids)

    def turn(self, role: str, words: str) -> list[int]:
        return [self.begin, *self.encode(f"{role}\n{words}"), self.end, *self.encode("\n")]

    def choose(self, logits: NDArray[np.float32]) -> int:
        if self.temperature <= 0:
            return int(logits.argmax())
        best = np.argpartition(logits, -CANDIDATES)[-CANDIDATES:]
        noise = self.random.gumbel(size=CANDIDATES)
        return int(best[(logits[best] / self.temperature + noise).argmax()])

    def answer(self, question: str, limit: int) -> Iterator[str]:
        """Yields a piece of text, perhaps empty, for each token. The prompt is a single run."""
        asked = [*self.turn("user", question), self.begin, *self.encode("assistant\n")]
        needed = self.runner.position + len(self.unread) + len(asked) + limit
        if self.runner.position > 0 and needed > self.runner.context:
            print("[The context is full, so a new conversation starts.]", file=sys.stderr)
            self.restart()

        stream = DecodeStream(skip_special_tokens=True)
        tokens = self.unread + asked
        for _ in range(limit):
            token = self.choose(self.runner.feed(tokens))
            tokens = [] if token in self.stops else [token]
            if not tokens:
                break
            yield stream.step(self.tokenizer, token) or ""
            if self.runner.position == self.runner.context:
                break
        self.unread = [*tokens, self.end, *self.encode("\n")]


def questions() -> Iterator[str]:
    """The lines of standard input that are not blank."""
    while True:
        if sys.stdin.isatty():
            print("> ", end="", flush=True)
        line = sys.stdin.buffer.readline()
        if not line:
            return
        if question := line.decode("utf-8-sig", errors="replace").strip():
            yield question


def converse(chat: Chat, question: str, limit: int) -> None:
    times = []
    for piece in chat.answer(question, limit):
        times.append(time.perf_counter())
        print(piece, end="", flush=True)
    print()
    # The first step after a prompt may compile kernels.
    if len(times) > 2:
        print(f"[{(len(times) - 2) / (times[-1] - times[1]):.1f} tokens/s]", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("folder", type=Path, help="holds model.pte and tokenizer.json")
    add("questions", nargs="*", help="the default is to read a line for each")
    add("--device", default="auto", help="from `pumice devices`")
    add("--precision", choices=["auto", "fp16", "fp32"], default="auto")
    add("--system", default=SYSTEM, help="the system prompt")
    add("--temperature", type=float, default=0.3, help="0 always takes the likeliest token")
    add("--limit", type=int, default=256, help="tokens in an answer (default: 256)")
    args = parser.parse_intermixed_args()
    if args.limit < 1:
        parser.error("--limit must be at least 1")

    try:
        model = pumice.load(args.folder / "model.pte", args.device, args.precision)
        chat = Chat(Runner(model), args.folder / "tokenizer.json", args.system, args.temperature)
        print(f"[{model.device.name}]", file=sys.stderr)
        for question in args.questions or questions():
            converse(chat, question, args.limit)
    except (OSError, pumice.Error) as error:
        sys.exit(f"chat.py: {error}")
    except KeyboardInterrupt:
        print()


if __name__ == "__main__":
    main()

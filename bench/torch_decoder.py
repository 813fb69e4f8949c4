"""A Llama-style decoder in PyTorch, with a cache of fixed size so that a CUDA graph can hold it."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional


class Decoder:
    """Like Pumice, it joins the products of Q, K and V. Its weights are not packed."""

    def __init__(
        self,
        config: dict[str, Any],
        weights: dict[str, NDArray[np.float32]],
        context: int,
        device: str,
        dtype: torch.dtype,
    ) -> None:
        def load(*names: str) -> torch.Tensor:
            joined = np.concatenate([weights[f"model.{name}.weight"] for name in names])
            return torch.from_numpy(joined).to(device, dtype)

        self.heads, self.shared = config["num_attention_heads"], config["num_key_value_heads"]
        self.epsilon = config["rms_norm_eps"]
        self.table, self.gains = load("embed_tokens"), load("norm")
        size = config["hidden_size"] // self.heads
        parts = {
            "first_gains": ["input_layernorm"],
            "qkv": [f"self_attn.{letter}_proj" for letter in "qkv"],
            "out": ["self_attn.o_proj"],
            "second_gains": ["post_attention_layernorm"],
            "up": ["mlp.gate_proj", "mlp.up_proj"],
            "down": ["mlp.down_proj"],
        }
        self.layers = [
            {key: load(*(f"layers.{i}.{name}" for name in names)) for key, names in parts.items()}
            | {"cache": self.table.new_zeros(2, 1, self.shared, context, size)}
            for i in range(config["num_hidden_layers"])
        ]
        self.places = torch.arange(context, device=device)
        rates = config["rope_theta"] ** -(torch.arange(0, size, 2, device=device) / size)
        angles = self.places[:, None] * rates
        self.cos = torch.cat([angles.cos(), angles.cos()], 1).to(dtype)
        self.sin = torch.cat([-angles.sin(), angles.sin()], 1).to(dtype)

    def norm(self, x: torch.Tensor, gains: torch.Tensor) -> torch.Tensor:
        return functional.rms_norm(x, gains.shape, gains, self.epsilon)

    def __call__(self, tokens: torch.Tensor, start: torch.Tensor) -> torch.Tensor:
        """The logits after the last of `tokens`, which is of shape [1, count]."""
        positions = self.places[: tokens.shape[1]] + start
        cos, sin, visible = (
            self.cos[positions],
            self.sin[positions],
            self.places <= positions[:, None],
        )
        x, rotated = self.table[tokens], self.heads + self.shared
        for layer in self.layers:
            qkv = functional.linear(self.norm(x, layer["first_gains"]), layer["qkv"])
            qkv = qkv.unflatten(2, (rotated + self.shared, -1)).transpose(1, 2)
            qk = qkv[:, :rotated]
            qk = torch.addcmul(qk * cos, qk.roll(qk.shape[-1] // 2, -1), sin)
            keys, values = layer["cache"]
            keys.index_copy_(2, positions, qk[:, self.heads :])
            values.index_copy_(2, positions, qkv[:, rotated:])
            y = functional.scaled_dot_product_attention(
                qk[:, : self.heads], keys, values, visible, enable_gqa=True
            )
            x = x + functional.linear(y.transpose(1, 2).flatten(2), layer["out"])
            both = functional.linear(self.norm(x, layer["second_gains"]), layer["up"])
            gate, up = both.chunk(2, -1)
            x = x + functional.linear(functional.silu(gate) * up, layer["down"])
        return functional.linear(self.norm(x[:, -1], self.gains), self.table).float()

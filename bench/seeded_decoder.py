"""A decoder with the architecture of SmolLM2-135M and made-up weights that lie on a 4-bit grid.

So any machine can work out what the exporter makes of them, with or without ExecuTorch. Codes and
scales repeat with two prime periods, from a seed for each tensor: no two rows are alike, yet the
exported file compresses well.
"""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

GROUP = 32
CODE_PERIOD, SCALE_PERIOD = 4099, 1021

FULL: dict[str, Any] = {
    "model_type": "llama",
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "vocab_size": 49152,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100000.0,
    "eos_token_id": 2,
}
TINY = FULL | {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 256,
}


def matrix(name: str, rows: int, columns: int, quantized: bool) -> NDArray[np.float32]:
    random = np.random.default_rng(zlib.crc32(name.encode()))
    groups = rows * columns // GROUP
    codes = np.resize(random.integers(-7, 8, CODE_PERIOD).astype(np.float32), (groups, GROUP))
    # The exporter puts a group's largest weight at 7.5 steps, and then rounds it down. Signs
    # cannot vary there, so the next weight balances it.
    codes[:, 0], codes[:, 1] = (7 if quantized else 7.5), -7
    # Scales have few bits, so that they and the weights are exact in fp16.
    unit = 2.0 ** np.round(np.log2(1 / (48 * 4.5 * np.sqrt(columns))))
    scales = np.resize((random.integers(32, 64, SCALE_PERIOD) * unit).astype(np.float32), groups)
    return (codes * scales[:, None]).reshape(rows, columns)


def gains(name: str, count: int) -> NDArray[np.float32]:
    random = np.random.default_rng(zlib.crc32(name.encode()))
    return (random.integers(48, 80, count) / 64).astype(np.float32)


def weights(config: dict[str, Any], quantized: bool) -> dict[str, NDArray[np.float32]]:
    """Under transformers' names: as the exporter is to get them, or as it leaves them."""
    width, inner = config["hidden_size"], config["intermediate_size"]
    shared = width // config["num_attention_heads"] * config["num_key_value_heads"]
    layer = {
        "input_layernorm": (width,),
        "self_attn.q_proj": (width, width),
        "self_attn.k_proj": (shared, width),
        "self_attn.v_proj": (shared, width),
        "self_attn.o_proj": (width, width),
        "post_attention_layernorm": (width,),
        "mlp.gate_proj": (inner, width),
        "mlp.up_proj": (inner, width),
        "mlp.down_proj": (width, inner),
    }
    shapes = {"embed_tokens": (config["vocab_size"], width), "norm": (width,)}
    for index in range(config["num_hidden_layers"]):
        shapes |= {f"layers.{index}.{name}": shape for name, shape in layer.items()}
    return {
        f"model.{name}.weight": (
            matrix(name, shape[0], shape[1], quantized) if len(shape) == 2 else gains(name, width)
        )
        for name, shape in shapes.items()
    }

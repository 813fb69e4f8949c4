"""Exports a Llama-style model from Hugging Face to a 4-bit .pte with ExecuTorch's own exporter.

    python examples/chat/export_model.py build/chat

Nothing here is particular to Pumice: ExecuTorch runs the same file.
"""

import argparse
import json
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from executorch.examples.models.llama.export_llama_lib import export_llama, get_llama_model
from executorch.extension.llm.export.config import llm_config
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

# Parts of a weight's name in transformers, and what ExecuTorch calls them.
NAMES = {
    "model.": "",
    "embed_tokens": "tok_embeddings",
    "lm_head": "output",
    "input_layernorm": "attention_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.q_proj": "attention.wq",
    "self_attn.k_proj": "attention.wk",
    "self_attn.v_proj": "attention.wv",
    "self_attn.o_proj": "attention.wo",
    "mlp.gate_proj": "feed_forward.w1",
    "mlp.down_proj": "feed_forward.w2",
    "mlp.up_proj": "feed_forward.w3",
}


@dataclass
class Recipe:
    backend: str = "vulkan"
    mode: str = "4w"  # "8da4w" also rounds the input of each product to 8 bits.
    group: int = 32  # Weights that share a scale.
    context: int = 2048  # Tokens that the cache holds.
    search_scales: bool = True  # Or else each is taken from its group's largest weight.


def renamed(weights: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    result = {}
    for name, tensor in weights.items():
        for old, new in NAMES.items():
            name = name.replace(old, new)
        result[name] = tensor.float()
    result.setdefault("output.weight", result["tok_embeddings.weight"])
    return result


def parameters(config: dict[str, Any]) -> dict[str, Any]:
    if config["model_type"] != "llama" or config.get("rope_scaling"):
        raise SystemExit(
            "export_model.py knows only the Llama architecture, without scaled positions"
        )
    return {
        "dim": config["hidden_size"],
        "hidden_dim": config["intermediate_size"],
        "n_layers": config["num_hidden_layers"],
        "n_heads": config["num_attention_heads"],
        "n_kv_heads": config["num_key_value_heads"],
        "vocab_size": config["vocab_size"],
        "norm_eps": config["rms_norm_eps"],
        "rope_theta": config.get("rope_parameters", config)["rope_theta"],
        "use_hf_rope": True,
    }


def settings(
    config: dict[str, Any], weights: dict[str, torch.Tensor], recipe: Recipe, scratch: Path
) -> Any:
    """What ExecuTorch's exporter takes. It reads the model from files, which go into `scratch`."""
    checkpoint, params = scratch / "weights.pth", scratch / "params.json"
    torch.save(renamed(weights), checkpoint)
    params.write_text(json.dumps(parameters(config)))
    ends = config["eos_token_id"]

    result = llm_config.LlmConfig()
    result.base.model_class = llm_config.ModelType.smollm2
    result.base.checkpoint, result.base.params = str(checkpoint), str(params)
    result.base.metadata = json.dumps({"get_eos_ids": ends if isinstance(ends, list) else [ends]})
    result.model.use_kv_cache = result.model.use_sdpa_with_kv_cache = True
    result.model.enable_dynamic_shape = True
    result.export.max_seq_length = result.export.max_context_length = recipe.context
    result.quantization.qmode = recipe.mode
    result.quantization.group_size = recipe.group
    result.quantization.embedding_quantize = f"4,{recipe.group}"
    result.quantization.use_hqq = recipe.search_scales
    result.backend.vulkan.enabled = recipe.backend == "vulkan"
    result.backend.xnnpack.enabled = recipe.backend == "xnnpack"
    return result


def export(
    config: dict[str, Any], weights: dict[str, torch.Tensor], recipe: Recipe, path: Path
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        chosen = settings(config, weights, recipe, Path(scratch))
        chosen.export.output_name = str(path)
        export_llama(chosen)


class Eager(torch.nn.Module):
    """The quantised model that the exporter starts from, to compare a runtime with."""

    def __init__(self, chosen: Any) -> None:
        super().__init__()
        self.model = get_llama_model(chosen)[0].cpu()

    def forward(self, tokens: torch.Tensor, position: torch.Tensor) -> Any:
        return self.model(tokens, {"input_pos": position})


def find(model: str) -> Path:
    """The folder of a model, which is downloaded unless `model` is one."""
    if Path(model).is_dir():
        return Path(model)
    return Path(snapshot_download(model, allow_patterns=["*.json", "*.safetensors"]))


def read(folder: Path) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    weights = {}
    for path in folder.glob("*.safetensors"):
        weights.update(load_file(path))
    return json.loads((folder / "config.json").read_text()), weights


def export_for_chat(model: str, recipe: Recipe, out: Path) -> None:
    folder = find(model)
    out.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(folder / "tokenizer.json", out / "tokenizer.json")
    export(*read(folder), recipe, out / "model.pte")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path, help="the folder for model.pte and the tokenizer")
    parser.add_argument("--model", default=MODEL, help="a name on Hugging Face, or a folder")
    parser.add_argument("--backend", choices=["vulkan", "xnnpack"], default=Recipe.backend)
    parser.add_argument("--mode", choices=["4w", "8da4w"], help="4w, or for XNNPACK 8da4w")
    parser.add_argument("--group", type=int, default=Recipe.group, help="weights to a scale")
    parser.add_argument("--context", type=int, default=Recipe.context, help="tokens in the cache")
    args = parser.parse_args()
    mode = args.mode or ("8da4w" if args.backend == "xnnpack" else "4w")
    export_for_chat(args.model, Recipe(args.backend, mode, args.group, args.context), args.out)


if __name__ == "__main__":
    main()

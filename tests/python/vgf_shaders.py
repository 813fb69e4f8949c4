"""Writes VGF files of compute segments with Arm's encoder, from shaders in GLSL."""

import io
import os
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import vgfpy

from lesser import MASKED

# VkDescriptorType
COMBINED, SAMPLED, IMAGE, UNIFORM, BUFFER, TENSOR = 1, 2, 3, 6, 7, 1000460000
# VkFormat
U8, I8, U16, I16, F16, U32, I32, F32, I64 = 13, 14, 74, 75, 76, 98, 99, 100, 111
BOOL, BF16 = 1000460000, 1000460001
RGBA8_UNORM, RGBA8_SNORM, RGBA16_FLOAT, RG32_INT, RGBA32_FLOAT = 37, 38, 97, 102, 109
# VkFilter, VkSamplerAddressMode and VkBorderColor
NEAREST, LINEAR = 0, 1
REPEAT, MIRROR, CLAMP, BORDER = range(4)
TRANSPARENT, WHITE = 0, 4

PRELUDE = """#version 460
#extension GL_ARM_tensors : enable
#extension GL_EXT_samplerless_texture_functions : enable
#extension GL_EXT_shader_explicit_arithmetic_types : enable
#extension GL_KHR_memory_scope_semantics : enable
"""


@cache
def spirv(source, vulkan="1.0" if MASKED else "1.1"):
    if MASKED and vulkan != "1.0":
        pytest.skip(f"needs Vulkan {vulkan}, which PUMICE_MASK may hide")
    if "PUMICE_GLSLANG" not in os.environ:
        pytest.skip("no glslang that knows Arm's tensors")
    with tempfile.TemporaryDirectory() as folder:
        text, code = Path(folder, "shader.comp"), Path(folder, "shader.spv")
        text.write_text(PRELUDE + source)
        command = [
            os.environ["PUMICE_GLSLANG"],
            "--target-env",
            f"vulkan{vulkan}",
            "-o",
            code,
            text,
        ]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stdout + result.stderr
        return code.read_bytes()


@dataclass(eq=False)
class Resource:
    category: str
    descriptor: int
    format: int
    shape: tuple
    strides: tuple = ()
    alias: int | None = None
    sampler: tuple | None = None  # The filter, the wraps along u and v, and the border.
    data: np.ndarray | None = None


@dataclass
class Segment:
    code: bytes | str  # SPIR-V, or source text.
    sets: list  # For each a list of resources, by binding. None leaves one out.
    groups: tuple = (1, 1, 1)
    entry: str = "main"


def given(*description, **more):
    return Resource("Input", *description, **more)


def inner(*description, **more):
    return Resource("Intermediate", *description, **more)


def result(*description, **more):
    return Resource("Output", *description, **more)


def constant(format_, data):
    return Resource("Constant", 0, format_, data.shape, data=data)


def add_resource(encoder, r):
    if r.data is not None:
        added = encoder.AddConstantResource(r.format, r.shape, r.strides)
        encoder.AddConstant(added, r.data.tobytes())
    else:
        add = getattr(encoder, f"Add{r.category}Resource")
        added = add(r.descriptor, r.format, r.shape, r.strides, r.alias)
    if r.sampler:
        encoder.AddSamplerConfig(added, r.sampler[0], *r.sampler)
    return added


def encode(segments, inputs, outputs):
    encoder = vgfpy.CreateEncoder(0)
    bound = [r for segment in segments for each in segment.sets for r in each if r]
    added = {r: add_resource(encoder, r) for r in dict.fromkeys([*inputs, *bound, *outputs])}

    def slots(resources):
        return [encoder.AddBindingSlot(n, added[r]) for n, r in enumerate(resources) if r]

    for index, segment in enumerate(segments):
        if isinstance(segment.code, str):
            code = vgfpy.ShaderType.Glsl, segment.code
        else:
            code = (np.frombuffer(segment.code, "u4").tolist(),)
        module = encoder.AddModule(vgfpy.ModuleType.Compute, "module", segment.entry, *code)
        sets = [encoder.AddDescriptorSetInfo(slots(each), n) for n, each in enumerate(segment.sets)]
        encoder.AddSegmentInfo(module, f"shader_{index}", sets, dispatchShape=segment.groups)
    names = [[f"{side}{n}" for n in range(len(r))] for side, r in (("x", inputs), ("y", outputs))]
    encoder.AddModelSequenceInputsOutputs(slots(inputs), names[0], slots(outputs), names[1])
    encoder.Finish()
    file = io.BytesIO()
    assert encoder.WriteTo(file)
    return file.getvalue()


def sample(image, x, y, outside):
    """Linear filtering at positions in texels, with centres at whole numbers."""

    def texel(row, column):
        inside = (row >= 0) & (row < image.shape[0]) & (column >= 0) & (column < image.shape[1])
        return np.where(inside[..., None], image[row * inside, column * inside], outside)

    left, top = np.floor(x).astype(int), np.floor(y).astype(int)
    across, down = (x - left)[..., None], (y - top)[..., None]
    rows = [texel(r, left) * (1 - across) + texel(r, left + 1) * across for r in (top, top + 1)]
    return rows[0] * (1 - down) + rows[1] * down

"""Writes chains/: files from Arm's converter with shaders between graphs, and NumPy's results.

All numbers are small multiples of powers of two, so every device gives the same bits.

PYTHONPATH=tests/python tools/env python tests/vgf/chains.py
"""

import base64
import json
from pathlib import Path

import numpy as np

from mlir import Graph, Value
from vgf_shaders import sample, spirv

HEIGHT, WIDTH = 8, 16

WARP = """
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D picture;
layout(binding = 1) uniform tensorARM<float, 4> motion;
layout(binding = 2, rgba32f) uniform writeonly image2D warped;
void main() {
    uvec2 at = gl_GlobalInvocationID.xy;
    float moved[2];
    tensorReadARM(motion, uint[](0, at.y, at.x, 0), moved);
    vec2 from = at + vec2(moved[0], moved[1]) + 0.5;
    imageStore(warped, ivec2(at), texture(picture, from / textureSize(picture, 0)));
}"""

FLIP = """
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D picture;
layout(binding = 1, rgba8_snorm) uniform writeonly image2D flipped;
void main() {
    vec2 uv = (gl_GlobalInvocationID.xy + 0.5) / textureSize(picture, 0);
    imageStore(flipped, ivec2(gl_GlobalInvocationID.xy), texture(picture, vec2(1 - uv.x, uv.y)));
}"""

SWIZZLE = """
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D picture;
layout(binding = 1) buffer Packed { uint texels[]; };
void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    texels[at.y * textureSize(picture, 0).x + at.x] = packSnorm4x8(texelFetch(picture, at, 0).yzwx);
}"""


def shader(graph, source, *bindings):
    """Each binding is a value, a descriptor type and a format. The last is like the result."""
    attributes = {
        "entry_point": "main",
        "workgroup_sizes": [WIDTH // 8, HEIGHT // 8, 1],
        "shader_language": "SPIR-V",
        "shader_code": base64.b64encode(spirv(source)).decode(),
    }
    for number, (value, descriptor, format_) in enumerate(bindings):
        side = "output_0" if number == len(bindings) - 1 else f"input_{number}"
        attributes |= {
            f"{side}_binding": number,
            f"{side}_descriptorset": 0,
            f"{side}_vkdescriptortype": f"VK_DESCRIPTOR_TYPE_{descriptor}",
            f"{side}_vkformat": f"VK_FORMAT_{format_}",
        }
        if descriptor == "COMBINED_IMAGE_SAMPLER":
            filter_ = "VK_FILTER_LINEAR" if value.type == "f32" else "VK_FILTER_NEAREST"
            attributes[f"{side}_sampler"] = {
                **dict.fromkeys(["min_filter", "mag_filter"], filter_),
                **{
                    f"address_mode_{axis}": "VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER"
                    for axis in "uv"
                },
                "border_color": "VK_BORDER_COLOR_FLOAT_TRANSPARENT_BLACK",
            }
    text = (
        f'domain_name = "com.arm.VulkanCustomShader", operator_name = "shader_{len(graph.lines)}", '
        f"implementation_attrs = {json.dumps(json.dumps(attributes))}"
    )
    *operands, like = (binding[0] for binding in bindings)
    made = Value(f"%v{len(graph.lines)}", like.type, like.shape)
    graph.lines.append((made.name, "custom", operands, text, [made]))
    return made


def convolve(graph, x, known, channels):
    """Gives the value and NumPy's result."""
    type_, wide = x.type, "f32" if x.type == "f32" else "i32"
    weights = graph.random.integers(-2, 3, (channels, 3, 3, x.shape[3]))
    constants = [(type_, weights), (wide, np.zeros(channels)), (type_, 0), (type_, 0)]
    window = {"pad": [1] * 4, "stride": [1, 1], "dilation": [1, 1], "acc_type": wide}
    y = graph.conv2d(x, *(graph.constant(*each) for each in constants), to=wide, **window)
    padded = np.pad(known, ((0, 0), (1, 1), (1, 1), (0, 0)))
    patches = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    return y, np.einsum("nyxcij,oijc->nyxo", patches, weights)


def warp(graph):
    x = graph.random.integers(-8, 9, (1, HEIGHT, WIDTH, 3))
    steps = graph.random.integers(-12, 13, (1, HEIGHT, WIDTH, 2)) / 4
    picture, known = convolve(graph, graph.feed("f32", x), x, 4)
    warped = shader(
        graph,
        WARP,
        (picture, "COMBINED_IMAGE_SAMPLER", "R32G32B32A32_SFLOAT"),
        (graph.abs(graph.feed("f32", steps)), "TENSOR_ARM", "R32_SFLOAT"),
        (picture, "STORAGE_IMAGE", "R32G32B32A32_SFLOAT"),
    )
    rows, columns = np.indices((HEIGHT, WIDTH))
    moved = sample(known[0], columns + abs(steps[0, ..., 0]), rows + abs(steps[0, ..., 1]), 0)
    return convolve(graph, graph.sub(warped, picture), moved - known, 2)


def int8_passes(graph):
    x = graph.noise("i8", (1, HEIGHT, WIDTH, 4))
    picture = graph.clamp(graph.feed("i8", x), min_val=-127, max_val=127, nan_mode="PROPAGATE")
    image = "R8G8B8A8_SNORM"
    sampled = "COMBINED_IMAGE_SAMPLER", image
    flipped = shader(graph, FLIP, (picture, *sampled), (picture, "STORAGE_IMAGE", image))
    packed = shader(graph, SWIZZLE, (flipped, *sampled), (picture, "STORAGE_BUFFER", "R8_SINT"))
    return convolve(graph, packed, np.roll(x.clip(-127)[:, :, ::-1], -1, 3), 3)


if __name__ == "__main__":
    for case in warp, int8_passes:
        graph = Graph()
        y, known = case(graph)
        graph.output(y)
        np.savez_compressed(
            Path(__file__).with_name("chains") / case.__name__,
            model=np.frombuffer(graph.vgf(), "u1"),
            output=known.astype("f4" if y.type == "f32" else "i4"),
            **{f"input_{index}": feed for index, feed in enumerate(graph.feeds)},
        )

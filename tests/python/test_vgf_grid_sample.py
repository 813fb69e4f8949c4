"""ExecuTorch's VGF back end turns grid_sample into a compute segment with a shader of its own."""

import numpy as np
import pytest

from binding import INPUTS, Model, Session

pytestmark = pytest.mark.slow


def export(channels, quantized, **options):
    """The program, its inputs, and PyTorch's result."""
    import torch
    from executorch.backends.arm.quantizer import VgfQuantizer, get_symmetric_quantization_config
    from executorch.backends.arm.vgf import VgfCompileSpec, VgfPartitioner
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    from delegate import lower

    class Warp(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.before = torch.nn.Conv2d(channels, channels, 3, padding=1)
            self.after = torch.nn.Conv2d(channels, 2, 1)

        def forward(self, image, grid):
            return self.after(torch.nn.functional.grid_sample(self.before(image), grid, **options))

    torch.manual_seed(0)
    module, spec = Warp().eval(), VgfCompileSpec("TOSA-1.0+FP+INT")
    inputs = torch.randn(1, channels, 9, 11), torch.rand(1, 7, 10, 2) * 2.4 - 1.2
    if quantized:
        quantizer = VgfQuantizer(spec).set_global(get_symmetric_quantization_config())
        graph = torch.export.export(module, inputs).module(check_guards=False)
        module = prepare_pt2e(graph, quantizer)
        module(*inputs)
        module = convert_pt2e(module)
    program = lower(module, inputs, VgfPartitioner(spec)).to_executorch().buffer
    return bytes(program), [x.numpy() for x in inputs], module(*inputs).detach().numpy()


@pytest.mark.parametrize(
    ("channels", "quantized", "options"),
    [
        (4, False, {"align_corners": True, "padding_mode": "border"}),
        (4, False, {"align_corners": False, "padding_mode": "reflection", "mode": "nearest"}),
        (3, False, {"align_corners": False}),
        (4, True, {"align_corners": True}),
    ],
)
def test_it_agrees_with_pytorch(channels, quantized, options):
    program, inputs, want = export(channels, quantized, **options)
    assert b"SPV_ARM_tensors" in program and b"GLSL.std.450" in program
    model = Model(program)
    feeds = dict(zip(model.values(INPUTS), inputs, strict=True))
    (got,) = Session(model, "vulkan", no_fallback=True).run(feeds)
    # A sampler's weights need have only 8 bits, and an int8 result may round the other way twice.
    np.testing.assert_allclose(got, want, rtol=0, atol=np.ptp(want) / 255 * (2 if quantized else 1))

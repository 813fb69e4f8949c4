"""A quantised network from PyTorch, as an ExecuTorch program with a VgfBackend delegate."""

import torch
from executorch.backends.arm.quantizer import VgfQuantizer, get_symmetric_quantization_config
from executorch.backends.arm.test.runner_utils import TosaReferenceModelDispatch
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from executorch.backends.arm.tosa.partitioner import TOSAPartitioner
from executorch.backends.arm.vgf import VgfCompileSpec, VgfPartitioner
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

PROFILE = "TOSA-1.0+INT"


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = torch.nn.Conv2d(3, 8, 3, padding=1)
        self.second = torch.nn.Conv2d(8, 3, 3, padding=1)
        self.head = torch.nn.Linear(8, 5)

    def forward(self, image, skip):
        features = self.first(image).relu()
        return self.second(features).sigmoid() + skip, self.head(features.mean((2, 3)))


def lower(module, inputs, partitioner):
    config = EdgeCompileConfig(_check_ir_validity=False)
    program = torch.export.export(module, inputs)
    return to_edge_transform_and_lower(program, partitioner=[partitioner], compile_config=config)


def export():
    """The program, its inputs, and what it gives when the reference model runs the delegate."""
    torch.manual_seed(0)
    inputs = (
        torch.randn(1, 3, 6, 7),
        torch.randn(1, 3, 6, 7).contiguous(memory_format=torch.channels_last),
    )
    quantizer = VgfQuantizer(VgfCompileSpec(PROFILE))
    quantizer.set_global(get_symmetric_quantization_config())
    module = prepare_pt2e(
        torch.export.export(Network().eval(), inputs).module(check_guards=False), quantizer
    )
    module(*inputs)
    module = convert_pt2e(module)

    program = lower(module, inputs, VgfPartitioner(VgfCompileSpec(PROFILE))).to_executorch().buffer
    reference = lower(module, inputs, TOSAPartitioner(TosaCompileSpec(PROFILE)))
    with TosaReferenceModelDispatch():
        outputs = reference.exported_program().module()(*inputs)
    return bytes(program), [x.numpy() for x in inputs], [y.numpy() for y in outputs]

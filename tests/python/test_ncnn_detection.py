"""The detection layers against the ncnn wheel. Beside a GPU they run on the CPU."""

from itertools import product

import numpy as np
import pytest

from ncnn_nets import Net, check, run_pumice

CAFFE = {0: [30.0], 1: [60.0], 2: [2.0, 3.0], 9: -233, 10: -233, 13: 0.5}
MXNET = {0: [0.2, 0.3], 2: [1.0, 2.0, 0.5], 9: -233, 10: -233, 13: 0.5}


def probabilities(net, *shape, axis):
    odds = np.exp(net.normal(*shape, scale=2))
    return odds / odds.sum(axis, keepdims=True)


def ssd(net):
    maps = [(2, 5, 7), (3, 100, 140)]
    net.case("PriorBox", maps, CAFFE)
    net.case("PriorBox", maps, CAFFE | {3: 0.3, 7: 0, 8: 1, 11: 16.0, 12: 18.0})
    net.case("PriorBox", maps[:1], {0: [20.0, 40.0], 9: 150, 10: 103, 13: 0.5, 14: 1, 15: 1})
    net.case("PriorBox", maps[:1], MXNET | {8: 1})
    for limits in [{2: 300, 3: 1000}, {2: 20, 3: 25}]:
        inputs = [(210 * 4,), probabilities(net, 210, 4, axis=1).ravel()]
        inputs += net.layer("PriorBox", maps, CAFFE)
        net.case("DetectionOutput", inputs, {0: 4, 1: 0.45, 4: 0.3} | limits)
    priors = net.layer("Reshape", net.layer("PriorBox", maps[:1], MXNET), {0: 4, 1: -1})
    inputs = [(140 * 4,), probabilities(net, 4, 140, axis=0), *priors]
    net.case("DetectionOutput", inputs, {0: -233, 1: 0.3, 7: 0.15})


def yolo(net):
    maps, params = [(16, 3, 5), (16, 6, 10)], {0: 3, 1: 2, 2: 0.3}
    net.case("YoloDetectionOutput", maps, params | {4: [1.1, 1.3, 2.5, 1.7]})
    params |= {4: [10.0, 14.0, 23.0, 27.0, 37.0, 58.0, 81.0, 82.0], 6: [32.0, 16.0]}
    mask = [2.0, 3.0, 0.0, 1.0]
    for spelling in (mask, np.float32(mask).view(np.int32).tolist()):
        net.case("Yolov3DetectionOutput", maps, params | {5: spelling})


def regions(net):
    for params, outputs in [({}, 1), ({0: 32, 1: 8, 2: 100, 3: 12, 4: 0.5, 5: 60}, 2)]:
        inputs = [(18, 5, 7), net.normal(36, 5, 7, scale=0.3), np.float32([160, 224, 1.2])]
        net.case("Proposal", inputs, params, outputs=outputs)
    for corners in ([4.2, 3.1, 17.6, 16.4], [-5, -3, 9, 8.5]):
        region, params = np.float32(corners), {0: 3, 1: 2, 2: 0.5}
        net.case("ROIPooling", [(3, 9, 11), region], params)
        net.case("PSROIPooling", [(12, 9, 11), region], params | {3: 2})
        for samples, version in product((0, 2), (0, 1)):
            options = {3: samples, 4: int(samples == 0), 5: version}
            net.case("ROIAlign", [(3, 9, 11), region], params | options)


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
@pytest.mark.parametrize("family", [ssd, yolo, regions])
def test_family(pumice, tmp_path, family, device):
    check(pumice, Net(family), tmp_path, ["--device", device])


def test_nothing_found_is_no_rows(pumice, tmp_path):
    net = Net()
    net.case("YoloDetectionOutput", [(8, 3, 5)], {0: 3, 1: 1, 2: 1.5, 4: [1.0, 1.0]})
    (found,) = run_pumice(pumice, net.write(tmp_path), net.feeds, [], tmp_path, "--device", "cpu")
    assert found.shape == (0, 6)

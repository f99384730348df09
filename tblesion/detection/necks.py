"""One detector with each of the three necks that Xie et al. 2020 compare."""

from copy import deepcopy
from typing import Literal

from mmengine.config import Config

from tblesion.detection.plan import COARSEST_STRIDE, NAS_FPN_LEVELS
from tblesion.errors import InputError

Neck = Literal["single_scale", "fpn", "nasfpn"]

SINGLE_STRIDE = 16
STACKS = 3  # the fewest that NAS-FPN was published with


def with_neck(config: Config, neck: Neck) -> Config:
    """A copy of a config that has a pyramid. Its anchors keep their range of sizes, and all else stays."""
    config = deepcopy(config)
    model = config.model
    if model.neck.type not in ("FPN", "NASFPN"):
        raise InputError(f"The recipe's neck is {model.neck.type}. Start from a recipe with FPN or NAS-FPN.")
    if model.neck.type.lower() == neck:
        return config
    anchors = model.rpn_head.anchor_generator
    if neck == "single_scale":
        channels = model.neck.in_channels[list(model.backbone.strides).index(SINGLE_STRIDE)]
        sides = [stride * scale for stride in anchors.strides for scale in anchors.scales]
        octaves = int(min(max(sides), model.size) / min(sides)).bit_length()
        anchors.update(strides=[SINGLE_STRIDE], scales=[min(sides) * 2**n / SINGLE_STRIDE for n in range(octaves)])
        model.backbone.strides = model.roi_head.bbox_roi_extractor.featmap_strides = [SINGLE_STRIDE]
        model.neck = {
            "type": "ChannelMapper",
            "in_channels": [channels],
            "out_channels": model.neck.out_channels,
            "act_cfg": None,
        }
        for proposals in (model.train_cfg.rpn_proposal, model.test_cfg.rpn):
            proposals.nms_pre *= NAS_FPN_LEVELS  # it counts per level
    elif neck == "nasfpn":
        norm = model.neck.get("norm_cfg") or {"type": "GN", "num_groups": 8}
        model.neck.update(type="NASFPN", stack_times=STACKS, num_outs=NAS_FPN_LEVELS, norm_cfg=norm)
        model.neck.pop("act_cfg", None)
        anchors.strides = [anchors.strides[0] * 2**level for level in range(NAS_FPN_LEVELS)]
    else:
        anchors.strides = [stride for stride in anchors.strides if stride <= COARSEST_STRIDE]
        model.neck.update(type="FPN", num_outs=len(anchors.strides))
        del model.neck.stack_times
    return config

# The baseline of Xie et al. 2020: one feature map, at stride 16, with anchors of 32 to 512 px.
_base_ = ["./faster_rcnn_r50_fpn.py"]

model = dict(
    backbone=dict(strides=(16,)),
    neck=dict(_delete_=True, type="ChannelMapper", in_channels=[1024], out_channels=256, act_cfg=None),
    rpn_head=dict(anchor_generator=dict(scales=[2, 4, 8, 16, 32], strides=[16])),
    roi_head=dict(bbox_roi_extractor=dict(featmap_strides=[16])),
    train_cfg=dict(rpn_proposal=dict(nms_pre=12000)),
    test_cfg=dict(rpn=dict(nms_pre=6000)),
)

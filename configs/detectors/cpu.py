# The default without a GPU: a light Faster R-CNN with FPN.
_base_ = ["./faster_rcnn_r50_fpn.py"]

model = dict(
    size=384,
    standardise=True,
    augmentation=dict(
        flip=0.5,
        rotation=7,
        zoom=(0.8, 1.2),
        stretch=0.15,
        shift=0.06,
        gamma=0.5,
        contrast=0.3,
        brightness=0.1,
        sharpness=1.0,
        noise=0.015,
        border=0.06,
    ),
    backbone=dict(name="mobilenetv3_large_100", pretrained="mobilenetv3_large_100.ra_in1k", frozen_norms=False),
    neck=dict(in_channels=[24, 40, 112, 960], out_channels=64),
    rpn_head=dict(in_channels=64, feat_channels=64, anchor_generator=dict(scales=[4, 6])),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=64, finest_scale=28),
        bbox_head=dict(in_channels=64, fc_out_channels=256, reg_class_agnostic=True),
    ),
    train_cfg=dict(
        rpn_proposal=dict(nms_pre=300, max_per_img=200),
        rcnn=dict(sampler=dict(num=64)),
    ),
    test_cfg=dict(
        rpn=dict(nms_pre=150, max_per_img=100),
        rcnn=dict(nms_iou=0.3, max_per_img=30, pool_classes=True, vote_iou=0.5),
    ),
)

train_dataloader = dict(batch_size=4)
train_cfg = dict(max_iters=3000, val_interval=1000)
optim_wrapper = dict(
    optimizer=dict(_delete_=True, type="AdamW", lr=1e-3, weight_decay=0.05, fused=True),
    clip_grad=dict(max_norm=10),
)
param_scheduler = dict(warmup=0.05, drops=[])
auto_scale_lr = dict(base_batch_size=4)
default_hooks = dict(checkpoint=dict(interval=100))

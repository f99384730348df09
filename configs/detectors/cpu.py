# The default without a GPU: a light Faster R-CNN with FPN.
_base_ = ["./faster_rcnn_r50_fpn.py"]

# What is "auto" below follows from the training films. The input is sized so that the median lesion is `median_lesion`
# px across, within `sizes`. Each film is drawn `passes` times, within `films_drawn` in all.
plan = dict(median_lesion=38, sizes=(256, 512), batch_size=4, passes=40, films_drawn=(8_000, 100_000))

model = dict(
    size="auto",
    standardise=True,
    augmentation=dict(
        flip=0.5,
        rotation=7,
        zoom=(0.8, 1.2),
        stretch=0.15,
        shift=0.06,
        curve=0.8,
        local_contrast=(-0.4, 0.8),
        gamma=0.5,
        contrast=0.3,
        brightness=0.1,
        sharpness=1.0,
        noise=0.015,
        border=0.06,
    ),
    backbone=dict(name="mobilenetv3_large_100", pretrained="mobilenetv3_large_100.ra_in1k", frozen_norms=False),
    neck=dict(in_channels=[24, 40, 112, 960], out_channels=64, start_level="auto", num_outs="auto"),
    rpn_head=dict(
        in_channels=64, feat_channels=64, anchor_generator=dict(scales="auto", ratios="auto", strides="auto")
    ),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=64, featmap_strides="auto", finest_scale="auto"),
        bbox_head=dict(in_channels=64, fc_out_channels=256, reg_class_agnostic=True),
    ),
    train_cfg=dict(
        rpn_proposal=dict(nms_pre=300, max_per_img=200),
        rcnn=dict(sampler=dict(num=64)),
    ),
    test_cfg=dict(
        flip=True,
        rpn=dict(nms_pre=150, max_per_img=100),
        rcnn=dict(nms_iou=0.3, max_per_img=30, pool_classes=True, vote_iou=0.5),
    ),
)

train_dataloader = dict(batch_size="auto")
train_cfg = dict(max_iters="auto", val_interval=1000)
optim_wrapper = dict(
    optimizer=dict(_delete_=True, type="AdamW", lr=1e-3, weight_decay=0.05, fused=True),
    clip_grad=dict(max_norm=10),
)
param_scheduler = dict(warmup=0.05, drops=[])
auto_scale_lr = dict(base_batch_size=4)
default_hooks = dict(checkpoint=dict(interval=100))

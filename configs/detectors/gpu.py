# The default with a GPU: the cpu recipe on a deeper encoder, at a larger size, on twice as many films.
_base_ = ["./cpu.py"]

plan = dict(median_lesion=60, sizes=(384, 1024), batch_size=8, passes=60, films_drawn=(16_000, 800_000))

model = dict(
    backbone=dict(name="resnet50", pretrained="resnet50.a1_in1k", frozen_norms=True),
    neck=dict(in_channels=[256, 512, 1024, 2048], out_channels=128),
    rpn_head=dict(in_channels=128, feat_channels=128),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=128),
        bbox_head=dict(in_channels=128, fc_out_channels=512),
    ),
    train_cfg=dict(rpn_proposal=dict(nms_pre=500, max_per_img=400), rcnn=dict(sampler=dict(num=128))),
)
optim_wrapper = dict(optimizer=dict(lr=2e-4))
auto_scale_lr = dict(base_batch_size=8)
default_hooks = dict(checkpoint=dict(interval=500))

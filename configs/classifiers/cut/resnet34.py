# The configs in this folder are the papers', cut to a few minutes on one core.
_base_ = ["../cam_ensemble/resnet34.py"]

model = dict(size=128)
train_cfg = dict(max_iters=90)

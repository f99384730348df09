_base_ = ["./_base.py"]

model = dict(backbone=dict(name="resnet101", pretrained="resnet101.tv_in1k"))

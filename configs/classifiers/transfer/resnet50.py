_base_ = ["./_base.py"]

model = dict(backbone=dict(name="resnet50", pretrained="resnet50.tv_in1k"))

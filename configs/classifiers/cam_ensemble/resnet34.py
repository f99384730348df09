_base_ = ["./_base.py"]

model = dict(backbone=dict(name="resnet34", pretrained="resnet34.tv_in1k"))

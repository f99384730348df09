_base_ = ["./_base.py"]

model = dict(backbone=dict(name="resnet50", pretrained="resnet50.a1_in1k"))

_base_ = ["./_base.py"]

model = dict(backbone=dict(name="vgg16", pretrained="vgg16.tv_in1k"))

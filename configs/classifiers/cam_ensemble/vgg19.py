_base_ = ["./_base.py"]

model = dict(backbone=dict(name="vgg19", pretrained="vgg19.tv_in1k"))

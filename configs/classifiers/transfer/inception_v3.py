_base_ = ["./_base.py"]

model = dict(backbone=dict(name="inception_v3", pretrained="inception_v3.tv_in1k"))

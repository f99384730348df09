_base_ = ["./fine.py"]

model = dict(backbone=dict(strides=[16]))

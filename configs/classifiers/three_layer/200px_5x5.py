_base_ = ["./_base.py"]

model = dict(size=200, backbone=dict(kernel=5))

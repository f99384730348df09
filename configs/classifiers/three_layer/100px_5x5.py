_base_ = ["./_base.py"]

model = dict(size=100, backbone=dict(kernel=5))

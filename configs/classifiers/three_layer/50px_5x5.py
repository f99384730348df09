_base_ = ["./_base.py"]

model = dict(size=50, backbone=dict(kernel=5))

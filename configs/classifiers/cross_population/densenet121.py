_base_ = ["./_base.py"]

model = dict(backbone=dict(name="densenet121", pretrained="densenet121.ra_in1k"))

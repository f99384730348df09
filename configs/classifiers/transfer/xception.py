_base_ = ["./_base.py"]

model = dict(backbone=dict(name="legacy_xception", pretrained="legacy_xception.tf_in1k"))

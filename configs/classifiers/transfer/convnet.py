_base_ = ["./_base.py"]

model = dict(
    size=96,
    backbone=dict(_delete_=True, type="PlainConvNet", widths=[32, 64, 128], depth=3, kernel=3),
    head=dict(dropout=0.03),
)

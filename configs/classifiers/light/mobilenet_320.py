_base_ = ["./_base.py"]

model = dict(size=320)

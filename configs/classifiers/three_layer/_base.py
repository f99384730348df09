# The three-layer CNN that was compared with human readers. The paper gives no width of the dense layer: 128 is ours.
_base_ = ["../_base.py"]

model = dict(
    backbone=dict(type="PlainConvNet", widths=[32, 64, 128], depth=1),
    head=dict(pooling="flatten", hidden=[128]),
)
train_dataloader = dict(batch_size=20)
epochs = 50
optim_wrapper = dict(optimizer=dict(type="SGD", lr=0.001, momentum=0.9))

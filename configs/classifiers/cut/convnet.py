_base_ = ["../transfer/convnet.py"]

train_dataloader = dict(batch_size=10)
train_cfg = dict(max_iters=250)
optim_wrapper = dict(optimizer=dict(lr=1e-4))

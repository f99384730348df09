_base_ = ["../cross_population/densenet121.py"]

model = dict(size=128)
train_dataloader = dict(batch_size=16)
epochs = 8
train_cfg = dict(max_iters=56)
hyperband = dict(trials=4, max_epochs=3)

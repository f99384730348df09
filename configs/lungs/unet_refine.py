# A second stage with milder changes of shape, which sharpens the outlines. Set `load_from` to the first's checkpoint.
_base_ = ["./unet.py"]

model = dict(augmentation=dict(rotation=6, zoom=(0.8, 1.15), stretch=0.15, shift=0.06, gamma=0.6, contrast=0.3))
train_cfg = dict(max_iters=1000)
optim_wrapper = dict(optimizer=dict(lr=1.5e-3))
randomness = dict(seed=1)

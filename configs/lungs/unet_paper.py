# The training of Xie et al. 2020: from scratch, 256 px, Adam, cross-entropy, batch 8, the best checkpoint kept.
# Ours: the encoder, the rate, and 100 epochs taken as those of 300 films.
_base_ = ["./unet.py"]

model = dict(
    encoder="tu-resnet18",
    pretrained=None,
    decoder_channels=(256, 128, 64, 32, 16),
    dice_weight=0.0,
    augmentation=dict(_delete_=True, rotation=10, shift=0.1),
)
train_dataloader = dict(batch_size=8, dataset=dict(splits=["train"]))
train_cfg = dict(max_iters=3750, val_interval=250)
optim_wrapper = dict(optimizer=dict(type="Adam", lr=1e-3, weight_decay=0.0))
param_scheduler = None

val_dataloader = dict(_base_.test_dataloader, dataset=dict(type="LungMasks", splits=["val"], size=256))
val_cfg = dict()
val_evaluator = dict(type="LungOverlap")
default_hooks = dict(checkpoint=dict(save_best="lungs/dice", rule="greater"))

# What every classifier has. Its classes are read from `data_root`, the folder that `tblesion prepare` wrote.
_base_ = ["../_base_/runtime.py"]

data_root = None
model = dict(type="CAMClassifier")

train_dataloader = dict(
    batch_size=16,
    num_workers=4,  # at most: two cores are left to training
    dataset=dict(type="ClassifiedCrops", split="train", balanced=False),
    sampler=dict(type="InfiniteSampler"),
    collate_fn=dict(type="default_collate"),
)
val_dataloader = dict(
    batch_size=8,
    dataset=dict(type="ClassifiedCrops", split="val"),
    sampler=dict(type="DefaultSampler", shuffle=False),
    collate_fn=dict(type="default_collate"),
)
test_dataloader = dict(val_dataloader, dataset=dict(type="ClassifiedCrops", split="test"))
val_cfg = dict()
test_cfg = dict()
val_evaluator = dict(type="ClassifierFigures")
test_evaluator = dict(type="ClassifierFigures")

epochs = 10
train_cfg = dict(by_epoch=False, max_iters=None)  # a number of steps stretches or shrinks the epochs to fit
optim_wrapper = dict(optimizer=dict(type="Adam", lr=1e-3, fused=True))
default_hooks = dict(checkpoint=dict(interval=100))
head_first = 0  # the share of the steps that train the head alone
patience = None  # epochs without a lower validation loss, after which training stops and keeps its best

# These three are done by `tblesion run`.
hyperband = dict()  # a search for the head's units and dropout, and the rate
colony = dict()  # the bee colony's tuning of the head
original_head = dict()  # a head to train as well, for comparison alone

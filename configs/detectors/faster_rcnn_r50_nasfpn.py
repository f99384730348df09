# The full detector of Xie et al. 2020, with the published NAS-FPN. Ours: 7 stacks, and group norm for a batch of 1.
_base_ = ["./faster_rcnn_r50_fpn.py"]

model = dict(neck=dict(type="NASFPN", stack_times=7, start_level=0, norm_cfg=dict(type="GN", num_groups=32)))

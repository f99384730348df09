"""A learning rate that follows the run's length, so that changing `max_iters` moves the whole schedule."""

import math
from collections.abc import Sequence
from typing import Any

from mmengine.optim import OptimWrapper, _ParamScheduler
from mmengine.registry import PARAM_SCHEDULERS


@PARAM_SCHEDULERS.register_module()
class FittedLR(_ParamScheduler):
    """Linear warm-up, then a tenth at each of `drops`, or a cosine to zero without them. All are shares of the run."""

    def __init__(self, optimizer: OptimWrapper, warmup: float, drops: Sequence[float] = (), **kwargs: Any) -> None:
        self.warmup, self.drops = warmup, list(drops)
        super().__init__(optimizer, param_name="lr", **kwargs)

    def _get_value(self) -> list[float]:
        steps = self.end - self.begin
        done = self.last_step / steps
        rise = min(1.0, (self.last_step + 1) / max(1.0, self.warmup * steps))
        fall = 0.1 ** sum(done >= drop for drop in self.drops) if self.drops else (1 + math.cos(math.pi * done)) / 2
        return [rate * rise * fall for rate in self.base_values]

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict({**state_dict, "end": self.end})  # a resumed run may have been made longer

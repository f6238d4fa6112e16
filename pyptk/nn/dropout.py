"""Dropout that is quick on a CPU."""

import torch
from torch import Tensor, nn

from pyptk.ops.arrays import is_traced

_LEVELS = 1 << 16
_FEWEST = 1 << 16


class QuickDropout(nn.Dropout):
    """torch draws for each value, on one thread. Here a draw serves four values, and `p` is rounded to 16 bits."""

    def forward(self, input: Tensor) -> Tensor:
        dropped = round(self.p * _LEVELS)
        if not (self.training and input.is_cpu and 0 < dropped < _LEVELS) or is_traced() or input.numel() < _FEWEST:
            return super().forward(input)
        draws = torch.empty(input.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        kept = draws.view(torch.int16)[: input.numel()].view(input.shape) >= dropped - _LEVELS // 2
        return input * kept.to(input.dtype).mul_(_LEVELS / (_LEVELS - dropped))

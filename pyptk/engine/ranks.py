"""What the processes of one run tell each other. Every rank must make the same calls, in the same order."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, distributed, nn

from pyptk.engine.devices import Host
from pyptk.errors import RankLostError, first_line


class Ranks(NamedTuple):
    """This process's number, among `size`. Rank 0 alone writes and reports."""

    own: int = 0
    size: int = 1

    @classmethod
    def of(cls, host: Host) -> "Ranks":
        return cls(host.global_rank, host.world_size)

    def share[T](self, items: Sequence[T]) -> Sequence[T]:
        return items[self.own :: self.size]

    def gathered[T](self, value: T) -> list[T]:
        """Each rank's value."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            with _connected():
                distributed.all_gather_object(values, value)
        return values

    def first[T](self, value: T) -> T:
        return self.gathered(value)[0]

    def any(self, flag: bool) -> bool:
        """On the host, so that it does not wait for a GPU."""
        if self.size == 1:
            return flag
        votes = torch.tensor([int(flag)])
        with _connected():
            distributed.all_reduce(votes)
        return bool(votes)

    def copy_first(self, tensors: Iterable[Tensor]) -> None:
        """Give each tensor rank 0's values."""
        for tensor in tensors if self.size > 1 else ():
            values = tensor.detach().contiguous()
            with _connected():
                distributed.broadcast(values, 0)
            tensor.detach().copy_(values)

    def fraction(self, weight: Tensor) -> Tensor:
        """This rank's weight over the sum of all, which may be 0."""
        total = weight.to(torch.float32, copy=True)
        with _connected():
            distributed.all_reduce(total)
        return weight / total.clamp(min=1)

    def combine(self, parameters: Sequence[nn.Parameter], loss: Tensor) -> Tensor:
        """Sum the gradients and the loss over the ranks.

        Unlike torch's DistributedDataParallel, this lets a model leave parameters unused and have losses of its own.
        """
        if self.size == 1:
            return loss
        used = [parameter.grad is not None for parameter in parameters]
        gradients = [torch.zeros_like(one) if one.grad is None else one.grad.to_dense() for one in parameters]
        flags = torch.tensor(used, dtype=loss.dtype).to(loss.device, non_blocking=True)
        flat = torch.cat([*(gradient.flatten() for gradient in gradients), flags, loss[None]])
        with _connected():
            distributed.all_reduce(flat)
        *sums, users, total = flat.split([*(one.numel() for one in parameters), len(used), 1])
        # A parameter that no rank used keeps no gradient, or the optimiser would decay it.
        for parameter, summed, has in zip(parameters, sums, used if all(used) else users.tolist(), strict=True):
            parameter.grad = torch.empty_like(parameter).copy_(summed.view(parameter.shape)) if has else None
        return loss.copy_(total[0])


@contextmanager
def _connected() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise RankLostError(f"Another process of this run has stopped or is silent ({first_line(error)}).") from error

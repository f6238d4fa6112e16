"""From the caller's arrays or tensors to the core's buffers, and back."""

import functools
import operator
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeGuard, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyptk.errors import UsageError
from pyptk.ops.threads import follow_torch

if TYPE_CHECKING:
    from torch import Tensor

Array = TypeVar("Array", NDArray[Any], "Tensor")
type Seed = "int | Sequence[int] | NDArray[np.integer[Any]] | Tensor | None"


class Result(NamedTuple):
    """One result of an operator, for a single cloud: what the meta device needs to know of it."""

    shape: tuple[int, ...]
    floating: bool = False


def is_tensor(value: object) -> TypeGuard["Tensor"]:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_traced() -> bool:
    """Whether torch is recording its operations, to compile or export them. Native code would be left out."""
    torch = sys.modules["torch"]
    return bool(torch.compiler.is_compiling() or torch.jit.is_tracing())


def uncompiled[**Arguments, Answer](function: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    """Keeps torch.compile out, which would rewrite the NumPy in it. Its own decorator takes seconds to import."""

    @functools.wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Answer:
        torch = sys.modules.get("torch")
        direct = torch.compiler.disable(function) if torch and torch.compiler.is_compiling() else function
        return direct(*arguments, **keywords)

    return call


def shape_of(clouds: Any, name: str = "points") -> tuple[int, ...]:
    shape = tuple(np.shape(clouds))
    if len(shape) not in (2, 3) or shape[-1] not in (2, 3):
        raise UsageError(f"{name} must have shape (N, D) or (B, N, D), D being 2 or 3, not {shape}.")
    return shape


def one_cloud(points: Any) -> Any:
    if len(shape_of(points)) != 2:
        raise UsageError(f"This operator takes one cloud, (N, D), not {shape_of(points)}.")
    return points


def at_least(lowest: int, name: str, value: int) -> int:
    if operator.index(value) < lowest:
        raise UsageError(f"{name} must be at least {lowest}, not {value}.")
    return operator.index(value)


@uncompiled
def seeds_for(points: Any, seed: Seed) -> NDArray[np.uint64]:
    """(B,) seeds. Without any, they come from torch's global generator for tensors, and NumPy's for arrays."""
    batch = (1, *shape_of(points))[-3]
    if seed is None and is_tensor(points):
        seed = sys.modules["torch"].randint(2**62, (batch,), device="cpu")
    elif seed is None:
        seed = np.random.randint(2**62, size=batch, dtype=np.int64)
    if is_tensor(seed) and seed.is_meta:
        seed = 0
    values = np.ravel(seed.tolist() if is_tensor(seed) else np.asarray(seed, dtype=object))
    if len(values) not in (1, batch):
        raise UsageError(f"Give one seed, or one for each of the {batch} clouds, not {len(values)}.")
    return np.full(batch, np.array([operator.index(value) % 2**64 for value in values], np.uint64))


@uncompiled
def run(operation: Callable[..., Any], clouds: Sequence[Any], arguments: Sequence[Any], *results: Result) -> list[Any]:
    """operation(*clouds, *arguments) on the host, answered in the kind and on the device of the first cloud."""
    first = clouds[0]
    batch = shape_of(first)[:-2]
    torch = sys.modules["torch"] if is_tensor(first) else None
    if torch and first.is_meta:
        floats = torch.promote_types(first.dtype, torch.float32)
        return [first.new_empty((*batch, *shape), dtype=floats if real else torch.int64) for shape, real in results]

    arrays = [on_host(cloud) for cloud in clouds]
    narrow = all(array.dtype.kind == "f" and array.itemsize <= 4 for array in arrays)
    arrays = [np.ascontiguousarray(array, np.float32 if narrow else np.float64) for array in arrays]
    arrays = [array if array.flags.aligned else array.copy() for array in arrays]
    follow_torch()
    try:
        found = operation(*(array if batch else array[None] for array in arrays), *arguments)
    except ValueError as error:
        raise UsageError(f"{error}.") from None
    answers = [answer if batch else answer[0] for answer in (found if isinstance(found, tuple) else [found])]
    return [like(first, answer) for answer in answers] if torch else answers


def like(tensor: "Tensor", array: NDArray[Any]) -> "Tensor":
    """The array, on that tensor's device."""
    moved: Tensor = sys.modules["torch"].from_numpy(array).to(tensor.device)
    return moved


def on_host(cloud: Any) -> NDArray[Any]:
    if is_tensor(cloud):
        # NumPy has no bfloat16.
        return (cloud.float() if cloud.is_floating_point() and cloud.itemsize < 4 else cloud).numpy(force=True)
    return np.asarray(cloud)

"""Stand-ins for the torch operations whose rounding depends on the number of threads.

A last bit can move a watershed line, and a cluster's workers have fewer threads than a laptop.
"""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional


def resize(batch: Tensor, size: Sequence[int]) -> Tensor:
    """Bilinear, channel by channel: on one thread, torch has another kernel for three channels."""
    planes = functional.interpolate(batch.float().flatten(0, 1)[:, None], size, mode="bilinear")
    return planes.reshape(*batch.shape[:2], *size)


def sigmoid(logits: Tensor) -> Tensor:
    """torch's own rounds the end of each thread's share differently."""
    return functional.logsigmoid(logits).exp()


class Pointwise(nn.Conv2d):
    """A 1×1 convolution as a matrix product: torch picks a convolution's kernel by thread count."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1)

    def forward(self, input: Tensor) -> Tensor:
        mixed = functional.linear(input.permute(0, 2, 3, 1), self.weight.flatten(1), self.bias)
        return mixed.permute(0, 3, 1, 2)

"""Stand-ins for the torch operations whose rounding depends on the number of threads.

A last bit can move a watershed line, and a cluster's workers have fewer threads than a laptop.
"""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional


def resize(batch: Tensor, size: Sequence[int], sharp: bool = False) -> Tensor:
    """Resize bilinearly or, if `sharp`, bicubically.

    Channels go one by one, since on one thread torch has another kernel for three.
    """
    mode = ("bicubic" if sharp else "bilinear") if len(size) == 2 else "trilinear"
    planes = functional.interpolate(batch.float().flatten(0, 1)[:, None], size, mode=mode)
    return planes.reshape(*batch.shape[:2], *size)


def sigmoid(logits: Tensor) -> Tensor:
    """Compute the sigmoid. torch's own rounds the end of each thread's share differently."""
    return functional.logsigmoid(logits).exp()


def pointwise(inputs: int, outputs: int) -> nn.Conv2d:
    """Make a 1×1 convolution.

    Its idle dilation keeps torch on one kernel, even on a single thread.
    """
    return nn.Conv2d(inputs, outputs, 1, dilation=2)

"""Step caching from outside the network, so that it serves every architecture and leaves no state in it.

The ratio of the output's change to the input's, between the last two passes, predicts how stale the last output is.
"""

from torch import Tensor


class StepCache:
    def __init__(self, threshold: float) -> None:
        self.threshold = threshold
        self.passes: list[tuple[Tensor, Tensor]] = []

    def store(self, noisy: Tensor, output: Tensor) -> Tensor:
        if self.threshold:
            self.passes = [*self.passes[-1:], (noisy, output)]
        return output

    def reuse(self, noisy: Tensor) -> Tensor | None:
        """The last output, carried on along its trend, if that is close enough for everything in the batch."""
        if len(self.passes) < 2:
            return None
        (older, older_output), (last, output) = self.passes
        onward = _size(noisy - last) / _size(last - older)
        trend = onward * (output - older_output)
        return output + trend if (_size(trend) < self.threshold * _size(output)).all() else None


def _size(x: Tensor) -> Tensor:
    return x.abs().mean(dim=tuple(range(1, x.ndim)), keepdim=True)

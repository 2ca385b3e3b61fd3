"""A network that breaks down stops the job, so that its output is never written as a result."""

from torch import Tensor


def require_finite(values: Tensor, when: str = "") -> None:
    """By their sum, which takes no memory. So float16 values must be widened first."""
    if not values.sum().isfinite():
        raise FloatingPointError(f"the model produced NaN or infinite values {when}".strip())

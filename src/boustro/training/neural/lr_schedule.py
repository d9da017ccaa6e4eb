"""The learning-rate schedule: linear warm-up, a constant phase, and linear decay to zero.

The decay follows the progress fraction rather than the step, so it ends on time under a wall-time budget.
"""

_WARMUP_STEPS = 30  # at most a third of the run
_DECAY_FRACTION = 0.5  # the final part of the run


def compute_lr_scale(step: int, max_steps: float, progress: float) -> float:
    """Return the factor on the peak learning rate at the 0-based `step`. `max_steps` may be infinite."""
    warmup_factor = (step + 1) / min(_WARMUP_STEPS, max_steps / 3)
    decay_factor = (1 - progress) / _DECAY_FRACTION
    return min(warmup_factor, 1, decay_factor)

"""A neural model or ensemble, built on a backend and run in batches that suit the device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from boustro.backends.selection import create_backend, map_in_gpu_batches
from boustro.model_io.neural import NeuralBundle
from boustro.models.decoder_state import Model
from boustro.models.ensemble import Ensemble
from boustro.system.parallel import map_in_batches


@dataclass(frozen=True)
class ModelRunner:
    """A model that is ready for inference, and the kind of device that holds its weights."""

    model: Model[Any]
    on_gpu: bool

    def map_batches[Item, Result](
        self,
        run_batch: Callable[[list[Item]], Sequence[Result]],
        items: Sequence[Item],
        costs: Sequence[int],
        max_cost_per_core: int,
        thread_count: int,
    ) -> list[Result]:
        """Return one result per item, in order. `max_cost_per_core` limits the batch of one CPU core."""
        map_on_device = map_in_gpu_batches if self.on_gpu else map_in_batches
        return map_on_device(run_batch, items, costs, max_cost_per_core, thread_count)


def build_model_runner(bundles: Sequence[NeuralBundle], device: str, precision: str | None) -> ModelRunner:
    """Build the model of one bundle, or the ensemble of several. `precision=None` selects the fastest."""
    backend = create_backend(device, precision)
    members = [bundle.config.build_model(backend.create_ops(bundle.weights)) for bundle in bundles]
    return ModelRunner(Ensemble(members) if len(members) > 1 else members[0], backend.on_gpu)

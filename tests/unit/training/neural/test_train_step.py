import math
from dataclasses import replace

from boustro.decoding.directions import DIRECTIONS
from boustro.training.config import TrainingOptions
from boustro.training.neural.data.batching import BatchSampler, GlobalBatch
from boustro.training.neural.distributed.process_group import ProcessGroup
from boustro.training.neural.hardware import TrainingHardware
from boustro.training.neural.hyperparameters import choose_hyperparameters
from boustro.training.neural.methods.data_augmentation import swap_alternate_pairs
from boustro.training.neural.train_step import TrainStep
from support.factories import MODEL_CONFIGS, make_random_dataset, make_random_weights

BOTH = DIRECTIONS["both"]
DATASET = make_random_dataset(9)
BATCH = GlobalBatch(DATASET, BOTH, next(BatchSampler(DATASET.pair_lengths, 200, BOTH.orders, seed=0)))


def create_train_step(**overrides):
    config = MODEL_CONFIGS["transformer"]
    options = TrainingOptions(steps=9, dropout=0.0)
    hyperparameters = choose_hyperparameters(
        options, DATASET, config.vocab_size, TrainingHardware("float32", 1)
    )
    hyperparameters = replace(hyperparameters, model_config=config, **overrides)
    return TrainStep(hyperparameters, BOTH, make_random_weights(config), 0, ProcessGroup())


def test_sides_are_swapped_only_in_the_first_part_of_a_run():
    def compute_loss(batch, side_swap_fraction, progress):
        train_step = create_train_step(side_swap_fraction=side_swap_fraction)
        return train_step.update_weights(batch, step=0, lr_scale=1, progress=progress)

    plain_loss = compute_loss(BATCH, side_swap_fraction=0, progress=0)
    swapped_loss = compute_loss(swap_alternate_pairs(BATCH), side_swap_fraction=0, progress=0)
    assert swapped_loss != plain_loss
    assert compute_loss(BATCH, side_swap_fraction=0.5, progress=0.4) == swapped_loss
    assert compute_loss(BATCH, side_swap_fraction=0.5, progress=0.5) == plain_loss


def test_nan_gradient_leaves_the_weights_unchanged():
    train_step = create_train_step()
    assert math.isfinite(train_step.update_weights(BATCH, step=0, lr_scale=1))
    expected = train_step.copy_weights()
    train_step._model_weights["encoder.0.self.qkv"].register_hook(lambda gradient: gradient * math.nan)
    assert math.isnan(train_step.update_weights(BATCH, step=1, lr_scale=1))
    assert all((weight == expected[name]).all() for name, weight in train_step.copy_weights().items())

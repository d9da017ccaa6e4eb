"""The config class of each neural architecture, by its name in the `model` option and in saved models."""

from boustro.models.config import ModelConfig
from boustro.models.gru import GruConfig
from boustro.models.lstm import LstmConfig
from boustro.models.transformer.model import TransformerConfig

MODEL_CONFIG_CLASSES: dict[str, type[ModelConfig]] = {
    config_class.model_type: config_class for config_class in (TransformerConfig, GruConfig, LstmConfig)
}

"""The supported checkpoint families."""

from boustro.model_io.huggingface.adapter import FamilyAdapter
from boustro.model_io.huggingface.bart import BartAdapter
from boustro.model_io.huggingface.marian import MarianAdapter
from boustro.model_io.huggingface.t5 import T5Adapter

# By `model_type` in config.json, which is also the name of the family's Transformer variant.
ADAPTERS: dict[str, type[FamilyAdapter]] = {"t5": T5Adapter, "bart": BartAdapter, "marian": MarianAdapter}

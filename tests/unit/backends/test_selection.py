"""Device and precision selection, with GPU detection replaced."""

import pytest

from boustro import BoustroError
from boustro.backends import selection
from boustro.backends.selection import create_backend, resolve_device


@pytest.mark.parametrize(
    ("device", "has_gpu", "expected"),
    [("auto", False, "cpu"), ("auto", True, "cuda"), ("cpu", True, "cpu"), ("cuda", True, "cuda")],
)
def test_device_is_resolved_against_the_hardware(monkeypatch, device, has_gpu, expected):
    monkeypatch.setattr(selection, "_has_gpu", lambda: has_gpu)
    assert resolve_device(device) == expected


def test_int8_selects_the_cpu_even_if_there_is_a_gpu(monkeypatch):
    monkeypatch.setattr(selection, "_has_gpu", lambda: True)
    assert not create_backend("auto", "int8").on_gpu


@pytest.mark.parametrize(
    ("device", "precision", "message"),
    [
        ("cuda", None, "no GPU.*omit `device`"),
        ("cuda", "int8", "int8 requires the CPU"),
        ("auto", "bfloat16", "bfloat16 requires a GPU"),
        ("tpu", None, "`device` must be one of"),
        ("cpu", "int4", "`precision` must be one of"),
    ],
)
def test_unsupported_device_or_precision_is_rejected(monkeypatch, device, precision, message):
    monkeypatch.setattr(selection, "_has_gpu", lambda: False)
    with pytest.raises(BoustroError, match=message):
        create_backend(device, precision)

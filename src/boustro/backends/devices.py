"""The device and precision names for inference. Option declarations import this, so it imports nothing."""

DEVICES = ("auto", "cpu", "cuda")
PRECISIONS = ("int8", "bfloat16", "float32")

"""The CPU inference engine. It does not import PyTorch."""

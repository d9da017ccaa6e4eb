"""The PyTorch backends: the reference, CPU training and CUDA."""

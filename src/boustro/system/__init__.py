"""Operating system and CPU services: files, signals, threads, memory and SIMD."""

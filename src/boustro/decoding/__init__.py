"""Decoding orders, beam search, sampling and reranking, over token ids."""

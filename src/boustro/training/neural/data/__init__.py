"""The training data pipeline: preprocessing, storage, batching and loading."""

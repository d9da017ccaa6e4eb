"""Training: from parallel data and a budget to a model directory."""

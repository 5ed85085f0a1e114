"""Runs in the stores of TensorBoard, W&B and MLflow: finding, naming and following them."""

"""PyTorch models and their one trainer."""

"""The way in from PyTorch: graphs of ATen operators, as `torch.export` and Dynamo make them."""

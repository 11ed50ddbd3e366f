"""Calls on PyTorch's tensors. Nothing imports this package until it meets one."""

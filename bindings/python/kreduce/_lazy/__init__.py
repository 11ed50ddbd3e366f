"""Lazy tensors: array expressions that become formulas.

`expression`, `operators` and `tensor` each add to the class of the one before.
"""

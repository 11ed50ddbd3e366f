import pytest
import torch


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def pytest_configure(config):
    # PyTorch's own modules, and GPyTorch's, use it as they load.
    config.addinivalue_line("filterwarnings", r"ignore:`torch\.jit\.\w+` is deprecated")

import pytest
import torch


@pytest.fixture(autouse=True, scope="package")
def _one_thread():
    """The tests' networks are too small to share, and test workers already fill the cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)

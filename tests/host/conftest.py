from ctypes import c_size_t

import pytest

from tests.support.c_api import c

c.raw.gmill_memory_in_use.restype = c_size_t


@pytest.fixture
def allow():
    """Sets the memory limit to some bytes more than are in use."""
    yield lambda size: c.raw.gmill_set_memory_limit(c_size_t(c.raw.gmill_memory_in_use() + size))
    c.raw.gmill_set_memory_limit(c_size_t(-1))

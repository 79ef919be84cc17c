import pytest

from tests.support.c_api import compiled, new_context, set_shapes
from tests.support.small_models import LAYERS, X


@pytest.fixture
def context():
    """Of LAYERS, set to take X."""
    made = new_context(compiled(LAYERS))
    set_shapes(made, (), X.shape)
    return made

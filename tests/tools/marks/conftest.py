import pytest
from tools.marked_class import three_students


@pytest.fixture
def marks(tmp_path):
    return three_students(tmp_path)

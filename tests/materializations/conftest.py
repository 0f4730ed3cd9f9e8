from random import Random

import pytest

from tests.materializations.lab import Lab
from tests.materializations.sales import Sales


@pytest.fixture
def sales(tmp_path):
    return Sales(tmp_path, Random(1))


@pytest.fixture
def lab(sales):
    return Lab(sales.root)

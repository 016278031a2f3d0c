import pytest
from exact import false_claims


@pytest.mark.parametrize("seed", [*range(36), 486, 498, 3252])
def test_no_certificate_claims_more_than_exact_arithmetic_confirms(seed):
    assert not false_claims(seed)

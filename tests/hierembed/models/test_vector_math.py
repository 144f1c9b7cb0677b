import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hierembed.models.vector_math import LARGEST_POWER, exp32, log32


@given(st.floats(2.0**-20, 2.0**30, width=32), st.floats(-69, 69, width=32))
def test_log_and_exp_are_accurate_to_single_precision(positive, power):
    assert log32(np.float32(positive)) == pytest.approx(math.log(positive), rel=1e-6, abs=1e-6)
    assert exp32(np.float32(power)) == pytest.approx(math.exp(power), rel=1e-5, abs=0)
    assert exp32(np.float32(-1e4)) == 0
    assert exp32(np.float32(1e4)) == pytest.approx(LARGEST_POWER, rel=1e-5)

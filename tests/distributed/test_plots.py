"""Paths from chunks are drawn like those from memory."""

import dask.array as da
import pytest
from matplotlib.figure import Figure

from fastreg import distributed

from ..plot.test_scales import DEVIATIONS, OPTIONS, X, assert_drawn, y


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_standardised_path_is_drawn_on_the_penalised_scale(family):
    given, options = (
        (da.from_array(X, chunks=(30, -1)), 1.0 * (y > 0)),
        OPTIONS | {"family": family},
    )
    cv = distributed.cv_path(*given, cv=2, **options)
    for path in distributed.fit_path(*given, **options), cv.path:
        assert_drawn(path.plot(Figure().add_subplot()), path.coef * DEVIATIONS)

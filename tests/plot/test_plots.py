"""Plots hold the numbers of their results, and every name on them can be read."""

import io
import itertools
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import fastreg
from fastreg._plot.paths import plot_coefficients

NAMES = ["age", "bmi", "cost in $ or $^", "dose", "noise"]


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(60, 5)), columns=NAMES)
    return X, X @ [1.0, -4.0, 3.0, 2.0, 0.0] + random.normal(size=60)


@pytest.fixture
def ax():
    return Figure().add_subplot()


def curves(ax):
    """The named curves by name, as (x, y) rows."""
    names = {text.get_text() for text in ax.texts}
    return {line.get_label(): line.get_xydata() for line in ax.lines if line.get_label() in names}


def assert_readable(ax):
    """Names lie inside the axes, and neither they nor the x axis's numbers overlap."""
    ax.figure.draw_without_rendering()
    names = [Text.get_window_extent(text) for text in ax.texts]
    numbers = [text.get_window_extent() for text in ax.get_xticklabels(which="both")]
    for boxes in names, numbers:
        assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    frame = ax.bbox.padded(1)
    assert all(frame.contains(*box.min) and frame.contains(*box.max) for box in names)


def assert_in_view(ax, alphas):
    places = ax.transData.transform(np.column_stack([alphas, np.zeros(len(alphas))]))[:, 0]
    assert (np.diff(places) >= 0).all()
    assert ax.bbox.x0 < places[0] <= places[-1] < ax.bbox.x1


def test_the_largest_coefficients_are_named_and_the_rest_are_grey(data, ax):
    path = fastreg.fit_path(*data)
    assert path.plot(ax, labels=3) is ax
    assert list(curves(ax)) == ["bmi", "cost in $ or $^", "dose"]
    for name, curve in curves(ax).items():
        assert_array_equal(curve.T, [path.alphas, path.coef[:, NAMES.index(name)]])
    grey = [segment[:, 1] for segment in ax.collections[0].get_segments()]
    assert_array_equal(grey, path.coef[:, [0, 4]].T)
    assert ax.get_xscale() == "log"
    assert_readable(ax)


def test_against_the_relative_norm(data, ax):
    path = fastreg.fit_path(*data)
    path.plot(ax, x="norm")
    norms = np.linalg.norm(path.coef, 1, axis=1)
    assert_allclose(curves(ax)["age"][:, 0], norms / norms[-1])
    assert_readable(ax)


@pytest.mark.parametrize(
    "alphas",
    [[1, 0.1, 0.01, 0], [0.5, 0], [0], [0.3], [0.3, 0.3], [0.31, 0.3], [1e12, 1e-12], [99, 98]],
    ids=str,
)
def test_every_point_of_any_grid_is_in_view(data, alphas):
    for result in fastreg.fit_path(*data, alphas=alphas), fastreg.cv_path(*data, alphas=alphas):
        ax = result.plot(Figure().add_subplot())
        assert_readable(ax)
        assert_in_view(ax, alphas)


@pytest.mark.parametrize("x", ["alpha", "norm"])
@pytest.mark.parametrize("options", [{"alphas": [99.0]}, {"alphas": [0.01], "max_features": 0}])
def test_a_path_without_coefficients_draws_no_curves(data, ax, x, options):
    fastreg.fit_path(*data, **options).plot(ax, x=x)
    assert_readable(ax)
    assert not ax.texts


def test_of_a_million_columns_only_the_used_ones_are_drawn(ax):
    coef = csr_array(([1.0, 0.0, -2.0], [999_999, 5, 7], [0, 0, 3]), shape=(2, 1_000_000))
    plot_coefficients(np.array([1.0, 0.1]), coef, None, ax, "alpha", 10)
    assert list(curves(ax)) == ["x7", "x999999"]
    assert not ax.collections[0].get_segments()


@pytest.mark.slow
def test_twenty_thousand_dense_curves_make_a_small_vector_file(ax):
    coef = np.outer([0.1, 0.5, 1.0], np.random.default_rng(0).normal(size=20_000))
    plot_coefficients(np.array([100.0, 10.0, 1.0]), coef, None, ax, "alpha", 10)
    assert len(ax.collections[0].get_segments()) == 19_990
    assert_readable(ax)
    ax.figure.savefig(file := io.BytesIO(), format="svg")
    assert file.tell() < 500_000


@settings(max_examples=settings().max_examples // 4)
@given(
    ends=st.lists(st.sampled_from([-1.0, 1e-9, 0.01, 0.011, 1.0, 50.0]), min_size=1, max_size=25),
    height=st.floats(2.5, 8),
    dpi=st.sampled_from([100, 200]),
)
def test_names_stay_apart_and_in_order_when_the_figure_is_resized(ends, height, dpi):
    ax = Figure().add_subplot()
    names = tuple(f"{'a long name ' * 4}{j}" for j in range(len(ends)))
    plot_coefficients(np.array([1.0, 0.1]), np.outer([0, 1], ends), names, ax, "alpha", 25)
    ax.figure.set(figheight=height, dpi=dpi)
    assert_readable(ax)
    upwards = sorted(ax.texts, key=lambda text: Text.get_window_extent(text).y0)
    assert [ends[int(text.get_text().split()[-1])] for text in upwards] == sorted(ends)


def test_cross_validation_shows_its_errors_and_both_choices(data, ax):
    cv = fastreg.cv_path(*data, alphas=20)
    assert cv.plot(ax) is ax
    means, _, (bars,) = ax.containers[0]
    assert_array_equal(means.get_xydata().T, [cv.alphas, cv.mse_mean])
    spans = np.array(bars.get_segments())[:, :, 1].T
    assert_allclose(spans, [cv.mse_mean - cv.mse_se, cv.mse_mean + cv.mse_se])
    lines, labels = ax.get_legend_handles_labels()
    drawn = {label[:9]: line.get_xdata()[0] for line, label in zip(lines, labels, strict=True)}
    assert drawn == {"alpha_min": cv.alpha_min, "alpha_1se": cv.alpha_1se}


def test_cross_validation_of_one_target_among_several_on_one_fold(data, ax):
    X, y = data
    folds = [(np.arange(40), np.arange(40, 60))]
    cv = fastreg.cv_paths(X, np.column_stack([y, 10 * y]), cv=folds, alphas=5)
    cv.plot(ax, target=1)
    assert_readable(ax)
    assert_array_equal(ax.containers[0][0].get_ydata(), cv.mse_mean[1])


def test_stability_names_the_columns_that_are_selected_first(data, ax):
    stability = fastreg.stability_selection(*data, n_resamples=20, alphas=20)
    assert stability.plot(ax, labels=2) is ax
    assert list(curves(ax)) == ["bmi", "cost in $ or $^"]
    assert_array_equal(curves(ax)["bmi"][:, 1], stability.frequency[:, 1])
    assert_readable(ax)


def test_without_axes_a_new_figure_is_made_and_it_pickles(data):
    pyplot.switch_backend("agg")
    path = fastreg.fit_path(*data)
    first, second = path.plot(), path.plot()
    assert first.figure is not second.figure
    assert_readable(pickle.loads(pickle.dumps(first)))
    pyplot.close("all")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"x": "lambda"}, ValueError, 'x must be "alpha" or "norm"'),
        ({"labels": -1}, ValueError, "labels must be at least 0"),
        ({"labels": ["age"]}, TypeError, "labels must be an integer"),
        ({"ax": "norm"}, TypeError, "ax must be a Matplotlib Axes"),
    ],
)
def test_bad_options_are_refused_before_a_figure_is_made(data, options, error, message):
    figures = pyplot.get_fignums()
    with pytest.raises(error, match=message):
        fastreg.fit_path(*data).plot(**options)
    assert pyplot.get_fignums() == figures


def test_without_matplotlib_the_error_names_the_extra():
    script = (
        "import sys, fastreg; sys.modules['matplotlib'] = None;"
        "fastreg.fit_path([[0], [1]], [0, 1]).plot()"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install matplotlib" in result.stderr.splitlines()[-1]

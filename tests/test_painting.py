import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st

from sst_napari.editing import painting

POINTS = st.tuples(st.integers(-10, 40), st.integers(-10, 50))


@given(st.lists(POINTS, min_size=1, max_size=4), st.floats(0.5, 12))
def test_a_brush_covers_the_pixels_within_its_radius(path, radius):
    labels = np.zeros((30, 40), np.int32)
    painting.brush(labels, path, radius, 7)
    line = shapely.LineString(path) if len(set(path)) > 1 else shapely.Point(path[0])
    distances = shapely.distance(shapely.points(*np.indices(labels.shape)), line)
    assert np.all(labels[distances < radius - 1e-6] == 7)
    assert np.all(labels[distances > radius + 1e-6] == 0)


def test_fill_takes_only_the_connected_part():
    labels = np.array([[1, 1, 2, 1], [2, 2, 1, 1]])
    painting.fill(labels, (0, 0), 5)
    assert labels.tolist() == [[5, 5, 2, 1], [2, 2, 1, 1]]


def test_a_polygon_may_reach_past_the_image():
    labels = np.zeros((6, 8), np.int32)
    painting.polygon(labels, [(-3, 2), (-3, 20), (2, 20), (2, 2)], 4)
    painting.polygon(labels, [(-9, -9), (-9, -2), (-2, -2)], 5)
    expected = np.zeros_like(labels)
    expected[:3, 2:] = 4
    assert np.array_equal(labels, expected)

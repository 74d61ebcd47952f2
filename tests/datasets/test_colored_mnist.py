import numpy as np
import pytest

from skcausalrobust.datasets import make_colored_mnist

rng = np.random.default_rng(0)
IMAGES = rng.integers(1, 256, (30_000, 2, 2), dtype=np.uint8)
DIGITS = rng.integers(10, size=30_000)


def test_rates_and_images():
    X, y, groups = make_colored_mnist(IMAGES, DIGITS, (0.9, 0.8, 0.1), random_state=0)
    np.testing.assert_array_equal(X.sum(axis=1), IMAGES)
    assert np.bincount(groups).tolist() == [10_000] * 3
    agrees = X[:, 1].any(axis=(1, 2)) == y
    rates = [agrees[groups == group].mean() for group in range(3)]
    assert rates == pytest.approx([0.9, 0.8, 0.1], abs=0.015)
    assert np.mean(y == (DIGITS < 5)) == pytest.approx(0.75, abs=0.01)


def test_the_order_of_rows_does_not_give_the_environment_away():
    *_, groups = make_colored_mnist(IMAGES, DIGITS, random_state=0)
    for part in (groups[::2], groups[:15_000]):
        assert part.mean() == pytest.approx(0.5, abs=0.02)


def test_flat_images_and_digits_as_text_give_the_same():
    expected = make_colored_mnist(IMAGES[:50], DIGITS[:50], random_state=0)
    flat, text = IMAGES[:50].reshape(50, 4), DIGITS[:50].astype(str).tolist()
    np.testing.assert_equal(make_colored_mnist(flat, text, random_state=0), expected)


@pytest.mark.parametrize(
    ("images", "digits", "message"),
    [
        (np.ones((4, 3)), [1] * 4, "square"),
        (np.ones((4, 2, 2, 3)), [1] * 4, "height, width"),
        (IMAGES[:4], [1, 2, 3, 10], "0 to 9"),
        (IMAGES[:4], [1, 2], "inconsistent numbers"),
        (IMAGES[:1], [1], "as many images"),
    ],
)
def test_bad_input(images, digits, message):
    with pytest.raises(ValueError, match=message):
        make_colored_mnist(images, digits)

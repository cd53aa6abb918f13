"""Random changes to a batch of images, whose last two axes are the height and the width."""

import tributary as tb


def _check(x):
    assert x.ndim >= 3, "give a batch of images, such as [rows, channels, height, width]"


def _pair(size, name):
    both = [size, size] if isinstance(size, int) else list(size)
    assert len(both) == 2, f"{name} must be a number, or a pair for the height and the width"
    return both


def random_crop(x, size, padding=0):
    """Cuts a window of `size` from each image, at a place of its own, after padding with zeros."""
    _check(x)
    (height, width), (above, beside) = _pair(size, "size"), _pair(padding, "padding")
    assert above >= 0 and beside >= 0, "padding cannot be negative"
    padded = tb.pad(x, [(0, 0)] * (x.ndim - 2) + [(above, above), (beside, beside)])
    spare = padded.shape[-2] - height, padded.shape[-1] - width
    assert min(height, width) >= 1 and min(spare) >= 0, (
        f"a crop of {height} by {width} does not fit images of {x.shape[-2]} by {x.shape[-1]}"
    )
    tops, lefts = [tb.random.integers(0, most + 1, (len(x),)) for most in spare]

    def crop(image, top, left):
        rows = tb.ops.narrow(image, top, height, image.ndim - 2, 1)
        return tb.ops.narrow(rows, left, width, image.ndim - 1, 1)

    return tb.vmap(crop)(padded, tops, lefts)


def random_flip(x):
    """Mirrors each image from left to right, with a probability of one half."""
    _check(x)
    is_flipped = tb.random.uniform((len(x), *[1] * (x.ndim - 1))) < 0.5
    return tb.where(is_flipped, tb.flip(x, -1), x)

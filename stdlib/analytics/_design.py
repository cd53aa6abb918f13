"""The cells behind the products of a matrix's columns, as a regression releases them.

Those products give each column's sum over any rows that a combination of the columns singles out.
"""

import tributary as tb
from tributary import _cells, float64

# The usual value of a column is looked for among this many rows.
_FIRST_ROWS = 1001
_ROWS_FOR_A_TERM = 3


def _count_unusual(rows):
    """Counts the rows that differ from each column's usual value."""
    first = tb.pad(rows[:_FIRST_ROWS], ((0, 1), (0, 0)), constant_values=tb.inf)
    return tb.sum(rows != tb.sort(first, axis=0)[(len(first) - 1) // 2], axis=0)


def _count_pairs(rows):
    """Counts the rows that have a 1 in both of two columns. The first column is all ones.

    Any value but 0 and 1 becomes a 2, so its column's square differs from its sum.
    """
    marks = tb.pad(
        tb.where((rows == 0) | (rows == 1), rows, 2), ((0, 0), (1, 0)), constant_values=1
    )
    return marks.T @ marks


def _find_combinations(pairs):
    """Counts the rows in which some combinations of the columns of zeros and ones are not zero.

    A reference category is 1 - a - b, and a cell of an interaction is a - ab. To find them, each
    column is regressed on the others, and the coefficients are rounded. The sum of such a
    combination's squares is at least its number of rows, so no count is too small.
    """
    size = int(tb.round(tb.sqrt(float64(len(pairs)))))
    pairs = tb.reshape(tb.astype(pairs, float64), (size, size))
    is_flag = tb.diagonal(pairs) == pairs[0]
    pairs = tb.where(is_flag[:, None] & is_flag[None, :], pairs, 0)
    # A category that is absent makes the matrix singular. The ones are to keep their coefficient.
    inverse = tb.linalg.inv(
        pairs + tb.eye(size, dtype=float64) * tb.where(tb.arange(size) == 0, 1e-7, 1e-4)
    )
    forms = tb.round(inverse / tb.diagonal(inverse))
    return tb.sum(forms * (pairs @ forms), axis=0)


def guard(matrix, kept, bound):
    """Returns `matrix`, after the sites have checked the cells of the rows that `kept` gives."""
    return _cells.guard(
        matrix,
        bound,
        terms=lambda x: (len(kept(x)), _ROWS_FOR_A_TERM * x.shape[1]),
        rare=lambda x: _count_unusual(kept(x)),
        levels=(lambda x: _count_pairs(kept(x)), _find_combinations),
    )

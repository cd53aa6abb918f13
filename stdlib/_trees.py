"""Containers of arrays as flat dicts, and rows as either a NamedTuple or a dict."""

import tributary as tb


def _parts(tree):
    if isinstance(tree, dict):
        return list(tree.items())
    if hasattr(tree, "_fields"):
        return list(zip(tree._fields, tree, strict=True))
    return list(enumerate(tree))


def _is_container(tree):
    return isinstance(tree, (dict, list, tuple))


def _below(path, key):
    return f"{path}.{key}" if path else str(key)


def flatten(tree, path="", whole=()):
    """Returns a dict from the path of each array, such as "layers.0.bias", to that array.

    A container of the class `whole` counts as one array.
    """
    if not _is_container(tree) or isinstance(tree, whole):
        return {} if tree is None else {path: tree}
    flat = {}
    for key, part in _parts(tree):
        flat.update(flatten(part, _below(path, key), whole))
    return flat


def refill(tree, flat, path=""):
    """Returns `tree` with each array replaced by the one in `flat` that has the same path."""
    if not _is_container(tree):
        return flat.get(path, tree)
    return _rebuild(
        tree, {key: refill(part, flat, _below(path, key)) for key, part in _parts(tree)}
    )


def _rebuild(tree, parts):
    if isinstance(tree, dict):
        return parts
    if hasattr(tree, "_fields"):
        return tree._make(parts.values())
    return list(parts.values()) if isinstance(tree, list) else tuple(parts.values())


def spread(given, tree, what):
    """Returns `tree` with each array replaced by its part of `given`.

    A part of `given` may stand for one array, or for a whole container of them.
    """
    if not _is_container(given):
        return tb.tree_map(lambda _: given, tree)
    assert _is_container(tree), f"the {what} has a container where the value has an array"
    keys = [key for key, _ in _parts(tree)]
    own = dict(_parts(given))
    if not isinstance(given, dict) and not hasattr(given, "_fields") and len(own) == len(keys):
        own = dict(zip(keys, given, strict=True))
    assert len(own) == len(keys) and all(key in own for key in keys), (
        f"the {what} must be a number, or have the parts {keys}"
    )
    return _rebuild(tree, {key: spread(own[key], part, what) for key, part in _parts(tree)})


def matches(path, pattern):
    """Whether `pattern` is `path` or a container on the way to it. A `*` stands for any text."""
    if "*" not in pattern:
        return path == pattern or path.startswith(pattern + ".")
    first, *middle, last = pattern.split("*")
    if not path.startswith(first):
        return False
    rest = path.removeprefix(first)
    for piece in middle:
        if piece not in rest:
            return False
        rest = piece.join(rest.split(piece)[1:]) if piece else rest
    return rest.endswith(last)


def matches_any(path, patterns):
    return any(matches(path, pattern) for pattern in patterns)


def pick(fields, *names):
    return {name: fields[name] for name in names if name in fields}


def unzip(placed):
    """Turns a placed dict into a dict of placed values."""
    return {name: placed[name] for name in tb.ops.placeholder(placed)}


def ravel(tree):
    """Returns the arrays as one vector, in the order of tb.tree_leaves, and the inverse of that."""
    arrays = []

    def number(x):
        arrays.append(tb.asarray(x))
        return len(arrays) - 1

    numbers = tb.tree_map(number, tree)
    order = tb.tree_leaves(numbers)
    starts, size = {}, 0
    for i in order:
        starts[i] = size
        size += arrays[i].size

    def unravel(vector):
        assert vector.ndim == 1, "a tree is made from a vector"
        assert len(vector) == size, (
            f"the tree has {size} elements, but the vector has {len(vector)}"
        )

        def part(i):
            like = arrays[i]
            values = tb.ops.narrow(vector, starts[i], like.size, 0, 1)
            return tb.astype(tb.reshape(values, like.shape), like.dtype)

        return tb.tree_map(part, numbers)

    return tb.concat([tb.flatten(arrays[i]) for i in order]) if order else tb.zeros(0), unravel


def stack(trees):
    """Stacks the corresponding arrays of a list of containers, which may have grown at run time."""
    like = tb.ops.placeholder(lambda: trees[0])
    return refill(like, {k: tb.stack([flatten(tree)[k] for tree in trees]) for k in flatten(like)})


def one_or_many(names):
    return [names] if isinstance(names, str) else list(names)


def column(rows, name):
    # Rows whose type is inferred keep all their fields if they are flattened.
    if hasattr(rows, "_fields") and name in rows._fields and not _is_container(getattr(rows, name)):
        return getattr(rows, name)
    columns = flatten(rows)
    assert name in columns, f"the rows have no field '{name}', only {', '.join(columns)}"
    return columns[name]


def comparable(constants, x):
    """Converts `constants` to an array that equals `x` wherever the same text was typed."""
    if tb.isdtype(x.dtype, "real floating"):
        return tb.asarray(constants, x.dtype)
    has_floats = any(isinstance(constant, float) for constant in constants)
    return tb.asarray(constants, tb.float64 if has_floats else None)


def count_rows(rows):
    return len(tb.tree_leaves(rows)[0])


def norm(tree):
    """Returns the Euclidean norm of all the arrays, taken as one vector."""
    return tb.sqrt(sum(tb.sum(x * x) for x in tb.tree_leaves(tree)))


def join(a, b):
    return tb.tree_map(lambda x, y: tb.concat([x, y]), a, b)


def reduce_rows(placed, combine, report):
    """Aggregates arrays whose number of rows varies, starting from none."""
    zero = tb.tree_map(lambda x: x[:0], tb.ops.placeholder(placed))
    return tb.federated_aggregate(placed, zero, combine, combine, report)


def widened(x):
    """Returns an array of 16-bit floats as float32, and any other as it is."""
    return tb.astype(x, tb.float32) if x.dtype in (tb.bfloat16, tb.float16) else x

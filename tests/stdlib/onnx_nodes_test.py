"""ONNX's own node tests, read from the installed package. --test_output=all shows the counts."""

import collections
import json
import os
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import onnx
from fixture import HEADER, Library, floats, to_json

CASES = Path(onnx.__file__).parent / "backend/test/data/node"
DTYPES = {
    onnx.TensorProto.BOOL: "tb.bool",
    onnx.TensorProto.UINT8: "uint8",
    onnx.TensorProto.INT32: "int32",
    onnx.TensorProto.INT64: "int64",
    onnx.TensorProto.BFLOAT16: "tb.bfloat16",
    onnx.TensorProto.FLOAT16: "tb.float16",
    onnx.TensorProto.FLOAT: "float32",
    onnx.TensorProto.DOUBLE: "float64",
    onnx.TensorProto.STRING: "string",
}
# The first input of each that is a floating setting, which exporters write as a constant.
SETTINGS = {"Resize": 1, "Dropout": 1, "OneHot": 1, "Range": 0}

# A case with an input or output outside DTYPES must be refused. Of the others, exactly these are.
# Each key is a part of the message, and each word is a pattern for names of cases.
REFUSALS = {
    "these ops are not supported": """
        adagrad* adam* ai_onnx_ml_* *deform_conv* bitcast_* col2im* convinteger_* *quantizelinear*
        dft* gridsample* image_decoder_* loop11 matmulinteger maxunpool_* melweightmatrix
        *momentum* nonmaxsuppression_* optional_* qlinear* range_*_expanded regex_full_match_*
        reversesequence_* roialign_* scan* stft* string_* strnormalizer_* tensorscatter*
        tfidfvectorizer_* unique_*
    """,
    "releases of ONNX disagree": """
        attention_*_qk_matmul_bias attention_*_qk_matmul_bias_*_mask
        attention_*_qk_matmul_bias_*_mask_causal attention_*_qk_matmul_softcap
    """,
    "must be known at compile time": "cumprod_* cumsum_* upsample_nearest",
    "coordinate_transformation_mode is": "resize_tf_crop_and_resize*",
    "the draws of its own seed": "training_dropout*",
}
COUNTS = {"passed": 1183, "refused": 190, "refused for its types": 299}


def read(case, kind, count):
    paths = [case / f"test_data_set_0/{kind}_{i}.pb" for i in range(count)]
    return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def element_type(value):
    return DTYPES.get(value.type.tensor_type.elem_type)


def is_constant(graph, value):
    return element_type(value) == "int64" or any(
        value.name in node.input[SETTINGS[node.op_type] :]
        for node in graph.node
        if node.op_type in SETTINGS
    )


def expected_refusal(case):
    """Returns a part of the message with which `case` is refused, or None if it must pass."""
    for message, patterns in REFUSALS.items():
        if any(fnmatchcase(case.name, f"test_{pattern}") for pattern in patterns.split()):
            return message
    return None


def mismatch(actual, expected):
    values, shape = actual
    if tuple(shape) != expected.shape:
        return f"the shape is {shape}, not {expected.shape}"
    if "float" not in expected.dtype.name:
        return None if values == expected.ravel().tolist() else "integers differ"
    # The reference rounds each step of a float16 attention, and so is a few units off itself.
    rtol = 3e-3 if expected.dtype == np.float16 else 1e-3
    is_close = np.allclose(
        floats(values), expected.ravel().astype(float), rtol=rtol, atol=1e-6, equal_nan=True
    )
    return None if is_close else "values differ"


class NodeTest(Library):
    def judge(self, case):
        """Returns a key of COUNTS or "wrong", with the reason."""
        model = onnx.load(case / "model.onnx")
        graph = model.graph
        if not all(map(element_type, [*graph.input, *graph.output])):
            done = self.call("model", case / "model.onnx")
            return "refused for its types" if done.returncode == 2 else "wrong", done.stderr

        parameters, flags, inputs = [], [], []
        for i, value in enumerate(read(case, "input", len(graph.input))):
            declared = graph.input[i]
            if is_constant(graph, declared):
                graph.initializer.append(onnx.numpy_helper.from_array(value, declared.name))
                continue
            parameters.append(f"x{i}: {element_type(declared)}[{value.size}]")
            inputs.append(f"tb.reshape(x{i}, {value.shape})")
            numbers = (
                value.astype(float) if value.dtype.name.endswith("float16") else value
            ).ravel()
            path = self.write(f"{case.name}/{i}.json", to_json(numbers))
            flags += ["--arg", f"x{i}=@{path}"]
        self.write(f"{case.name}/model.onnx", model.SerializeToString())
        expected = read(case, "output", len(graph.output))
        source = f"""
model = tb.load_onnx("model.onnx")

@tb.computation
def main({", ".join(parameters)}):
    outputs = tb.tree_leaves(model(model.weights, {", ".join(inputs)}))
    assert [y.dtype for y in outputs] == [{", ".join(map(element_type, graph.output))}], "DTYPE"
    return [(tb.reshape(y, (y.size,)), tb.asarray([0, *y.shape])[1:]) for y in outputs]
"""
        done = self.call("run", self.write(f"{case.name}/main.py", HEADER + source), *flags)
        if done.returncode != 0:
            is_clean = done.returncode == 2 and "model.onnx: " in done.stderr
            return "refused" if is_clean else "wrong", done.stderr
        pairs = zip(json.loads(done.stdout), expected, strict=True)
        faults = [fault for pair in pairs if (fault := mismatch(*pair))]
        return "wrong" if faults else "passed", ", ".join(faults)

    def test_each_case_passes_or_is_a_listed_refusal(self):
        # The expected values of these are draws of NumPy's.
        cases = [case for case in sorted(CASES.iterdir()) if "bernoulli" not in case.name]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            verdicts = list(pool.map(self.judge, cases))
        counts = collections.Counter(verdict for verdict, _ in verdicts)
        print(f"\nONNX {onnx.__version__}: {dict(counts)}")
        surprises = []
        for case, (verdict, reason) in zip(cases, verdicts, strict=True):
            message = expected_refusal(case)
            if message is None:
                is_expected = verdict == "passed"
            else:
                is_expected = verdict == "refused" and message in reason
            if not is_expected and verdict != "refused for its types":
                surprises.append(f"{case.name}: {verdict}: {reason}")
        self.assertFalse(surprises, "\n".join(surprises))
        self.assertEqual(counts, COUNTS)

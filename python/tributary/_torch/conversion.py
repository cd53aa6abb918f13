"""tb.from_torch: exports a module, and checks the result against it."""

import contextlib
import warnings
from typing import Any

import torch

from .._engine import native
from .._errors import Error, Refused
from . import file
from .behaviour import Behaviour, observe, run_step
from .comparison import Comparison, Difference, Trial
from .export import export
from .subject import Subject, refusal

_EXPORT_ROWS = 5
_TRIALS = [Trial(4), Trial(7)]
# A backward rule of the user's own may clip, and so differ only on large values.
_TRIALS_OF_CUSTOM_RULES = [Trial(7, input_scale=30), Trial(7, cotangent_scale=1e4)]
_TRIALS_OF_SEQUENCES = [Trial(4, is_longer=True), Trial(4, is_longer=False)]

_Converted = tuple[native.Model, file.Content, Behaviour, Difference | None]


def _convert(subject: Subject) -> _Converted:
    """The sequences keep the example's length if the model is not right for others."""
    behaviour = observe(subject, _EXPORT_ROWS)
    if subject.sequences:
        # PyTorch may raise anything for a length that the module was not made for.
        with contextlib.suppress(Exception):
            converted = _export_and_compare(subject, behaviour)
            if converted[3] is None:
                return converted
        subject.sequences = []
    return _export_and_compare(subject, behaviour)


def _export_and_compare(subject: Subject, behaviour: Behaviour) -> _Converted:
    evaluation = export(subject, False, [], _EXPORT_ROWS)
    training = (
        export(subject, True, behaviour.statistics, _EXPORT_ROWS)
        if behaviour.has_two_modes
        else None
    )
    lengths = evaluation.lengths.meet((training or evaluation).lengths)
    content = file.join(subject, behaviour, evaluation, training, lengths)
    model = native.Model.parse(type(subject.module).__name__, *content, None)
    comparison = Comparison(subject, behaviour, model, lengths)
    trials = _TRIALS + (_TRIALS_OF_SEQUENCES if lengths.inputs else [])
    for trial in trials + (_TRIALS_OF_CUSTOM_RULES if behaviour.custom else []):
        for is_training in (True, False) if behaviour.has_two_modes else (True,):
            if difference := comparison.difference(trial, is_training):
                return model, content, behaviour, difference
    return model, content, behaviour, None


def _layer_with_other_output(subject: Subject, is_training: bool) -> str:
    """Returns the innermost layer whose output differs when it is converted by itself."""
    inputs: dict[str, Any] = {}
    parts = [
        (f"{name}.{inner}" if inner else name, layer)
        for name, child in subject.module.named_children()
        for inner, layer in (
            child.named_children()
            if isinstance(child, torch.nn.ModuleList | torch.nn.ModuleDict)
            else [("", child)]
        )
    ]
    hooks = [
        layer.register_forward_pre_hook(lambda _, given, name=name: inputs.update({name: given}))
        for name, layer in parts
    ]
    run_step(subject, subject.sample(_EXPORT_ROWS), is_training)
    for hook in hooks:
        hook.remove()
    for name, given in inputs.items():
        try:
            part = Subject(subject.module.get_submodule(name), given)
            difference = _convert(part)[3]
        except Error:
            continue
        if difference and difference.kind == "output":
            return f"{name}.{_layer_with_other_output(part, difference.is_training)}".rstrip(".")
    return ""


def _explained(subject: Subject, behaviour: Behaviour, difference: Difference) -> Refused:
    mode = "training" if difference.is_training else "evaluation"
    size = f"by {difference.share:.2%}" if difference.share < 10 else "altogether"
    if difference.kind == "statistic":
        return refusal(
            f"the buffer '{difference.names[0]}' would differ from PyTorch's {size} after a step "
            "of training",
            "update it with ordinary ops, or put its layer in eval()",
        )
    if difference.kind == "output":
        layer = subject.describe(_layer_with_other_output(subject, difference.is_training))
        return refusal(
            f"the output of {layer} would differ from PyTorch's {size} in {mode}",
            "forward may depend on more than its inputs, weights and buffers, or use a call that "
            "is exported wrongly; write that layer in another way",
        )
    # A wrong rule spoils the gradients of the layers before it, so it follows the last of those.
    position = {name: i for i, name in enumerate(behaviour.order)}
    weight = max(difference.names, key=lambda name: position.get(name.rpartition(".")[0], 0))
    owner = weight.rpartition(".")[0]
    later = [name for name in behaviour.custom if position.get(name, 0) >= position.get(owner, 0)]
    if not behaviour.custom:
        return refusal(
            f"the gradient of '{weight}' in {subject.describe(owner)} would differ from PyTorch's "
            f"in {mode}",
            "that layer or a later one has a gradient that an export does not record, as after "
            "detach_(); write it with ordinary ops and .detach()",
        )
    return refusal(
        f"{subject.describe((later or behaviour.custom)[0])} has its own backward rule or hook, "
        f"which an export lacks, so the gradient of '{weight}' would differ from PyTorch's",
        "write it with ordinary ops and .detach(), as in x + (x.round() - x).detach()",
    )


def convert(module: Any, example: Any, precision: str | None) -> native.Model:
    """Checks the model before it is rounded. It leaves PyTorch's generator as it was."""
    with (
        torch.random.fork_rng(devices=[]),
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.device("cpu"),
        warnings.catch_warnings(action="ignore"),
    ):
        torch.default_generator.manual_seed(0)
        subject = Subject(module, example)
        model, content, behaviour, difference = _convert(subject)
        if difference:
            raise _explained(subject, behaviour, difference)
    precision = precision or subject.precision
    return (
        native.Model.parse(type(subject.module).__name__, *content, precision)
        if precision
        else model
    )

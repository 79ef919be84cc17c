"""tract, through its C API. It is the one peer that makes a stream of an offline model."""

from ctypes import c_size_t, c_void_p
from pathlib import Path

from tools.bench.method import timer
from tools.bench.method.contender import Contender, RefusedError
from tools.zoo.signals import Arrays


def stream(model_path: Path, calls: list[Arrays], axis: int, output_names: list[str]) -> Contender:
    """As `ours.stream`, for one length of chunk. `axis` is that of the first input."""
    import tract
    from tract.bindings import lib

    try:
        imported = tract.onnx().load(model_path)
        names = [imported.input_name(i) for i in range(imported.input_count())]
        length = calls[-1][names[0]].shape[axis]
        for index, name in enumerate(names):
            # Time is the last axis that is as long as a chunk.
            sizes = list(map(str, calls[-1][name].shape))
            sizes[len(sizes) - 1 - sizes[::-1].index(str(length))] = "S"
            imported.set_input_fact(index, ",".join([*sizes, "f32"]))
        for index in range(len(output_names)):
            imported.set_output_fact(index, None)
        model = imported.into_model()
        model.transform(tract.Pulse(length, symbol="S"))
        runnable = model.into_runnable()
    except tract.TractError as error:
        raise RefusedError(str(error).splitlines()[0]) from None

    def run() -> Arrays:
        fresh = runnable.spawn_state()
        *_, results = (fresh.run([call[name] for name in names]) for call in calls)
        return {name: result.to_numpy() for name, result in zip(output_names, results, strict=True)}

    state, inputs = runnable.spawn_state(), [tract.Tensor.from_numpy(calls[-1][name]) for name in names]
    for call in calls:
        state.run([call[name] for name in names])
    pointers = (c_void_p * len(inputs))(*(tensor.ptr for tensor in inputs))
    pointers.owners = state, inputs  # type: ignore[attr-defined]
    outputs = (c_void_p * len(output_names))()
    arguments = [lib.tract_state_run, lib.tract_tensor_destroy, state.ptr, pointers, outputs, c_size_t(len(outputs))]
    return Contender(timer.run_tract, arguments, run)

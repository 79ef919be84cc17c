"""Writes a graph file with the calls to make on it, for replay.cpp, which describes the format."""

import numpy as np

# What docs/precision.md allows.
TOLERANCES = {"f32": 1e-4, "half": 5e-3}


class Recording:
    """It never runs the graph, so no expected value can come from Graphmill."""

    def __init__(self, graph):
        self.graph, self.lines, self.data = bytes(graph), [], b""

    def say(self, *words):
        self.lines.append(" ".join(map(str, words)))
        return self

    def call(self, verb, inputs):
        for name, array in inputs.items():
            self._tensor("give", name, array)
        return self.say(verb)

    def expect(self, outputs, tolerance=TOLERANCES["f32"]):
        for name, array in outputs.items():
            self._tensor(f"expect {tolerance if array.dtype in (np.float32, np.float64) else 0}", name, array)
        return self

    def run(self, inputs, outputs, tolerance=TOLERANCES["f32"]):
        return self.call("run", inputs).expect(outputs, tolerance)

    def save(self, folder, name):
        """Fails rather than replace a file."""
        files = {"gmill": self.graph, "calls": "".join(f"{line}\n" for line in self.lines).encode(), "data": self.data}
        for ending, contents in files.items():
            with (folder / f"{name}.{ending}").open("xb") as file:
                file.write(contents)
        return [folder / f"{name}.{ending}" for ending in files]

    def _tensor(self, verb, name, array):
        self.say(verb, name, array.dtype.name, *array.shape)
        self.data += array.tobytes()

"""onnxruntime: the workstation's reference for what a graph computes."""

from collections.abc import Sequence

import onnx
import onnxruntime

from edgekit.arrays import Bytes, Floats


class Reference:
    def __init__(self, model: onnx.ModelProto, taps: Sequence[str] = ()) -> None:
        """`taps` names the inner tensors that `tap` returns."""
        self.taps = list(taps)
        self._input, self._output = model.graph.input[0].name, model.graph.output[0].name
        if taps:
            model = onnx.ModelProto.FromString(model.SerializeToString())
            model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in taps)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        # Run Q/DQ as written, in float: the integer kernels round differently on each processor.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        # Several sessions take turns, and an idle one must not spin on a core.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )

    def __call__(self, frames: Bytes) -> Floats:
        output: Floats = self._session.run([self._output], {self._input: frames})[0]
        return output

    def tap(self, frames: Bytes) -> dict[str, Floats]:
        return dict(zip(self.taps, self._session.run(self.taps, {self._input: frames}), strict=True))

"""What a case should give."""

import numpy as np
import onnxruntime
from onnx.inliner import inline_local_functions
from onnx.reference import ReferenceEvaluator

onnxruntime.set_default_logger_severity(4)


def expected_outputs(case, model):
    if case.beyond_onnxruntime:
        with np.errstate(all="ignore"):
            return ReferenceEvaluator(inline_local_functions(model)).run(None, case.feeds)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    # Without it, products of uint8 and int8 saturate on processors that lack VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, case.feeds)

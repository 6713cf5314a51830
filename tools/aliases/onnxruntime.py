"""`stair.onnxruntime` is another name for `stair.tools.ort`."""

import sys
from importlib import import_module

sys.modules[__name__] = import_module("stair.tools.ort")

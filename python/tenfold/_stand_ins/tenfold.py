"""Loads the package that this folder is in, also for a Python that does not have it installed."""

import importlib.util
import sys
from pathlib import Path

spec = importlib.util.spec_from_file_location("tenfold", Path(__file__).parents[1] / "__init__.py")
assert spec is not None and spec.loader is not None
sys.modules["tenfold"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["tenfold"])

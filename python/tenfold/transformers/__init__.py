"""The module under `onnxruntime.transformers` that Optimum needs to run a model."""

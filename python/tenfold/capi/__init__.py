"""The modules under `onnxruntime.capi` that programs import."""

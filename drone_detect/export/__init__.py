"""Networks to ONNX, and ONNX to INT8."""

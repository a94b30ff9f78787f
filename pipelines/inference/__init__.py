"""Runs every pipeline's model through ONNX Runtime, on the CPU or on CUDA."""

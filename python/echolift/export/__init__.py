"""Writes a trained model in a form that runs without Python."""

from .c_file import to_c
from .onnx_graph import to_onnx

__all__ = ["to_c", "to_onnx"]

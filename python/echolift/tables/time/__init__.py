"""Dates in text and in integers, and the steps between them."""

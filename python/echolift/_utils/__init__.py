"""Plumbing that every layer uses: checks of parameters and data, threads, memory and files."""

"""Models that join an expansion and a readout."""

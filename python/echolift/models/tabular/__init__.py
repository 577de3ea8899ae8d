"""What RBF networks and extreme learning machines share: a fixed layer, and a readout on it."""

"""How rows reach a readout: sequences, passes over them, blocks and folds."""

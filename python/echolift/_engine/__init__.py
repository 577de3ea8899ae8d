"""What all models of time share: sequences, passes over them, and expansions with a state."""

"""Reading and writing files of series."""

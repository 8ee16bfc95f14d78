"""A process that runs the cases of one check."""

"""One module for each job of the product, shared by the command line and the Python functions."""

"""One module for each command, holding a function of the module's name. None imports NumPy until it runs."""

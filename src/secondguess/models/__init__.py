"""Plain networks, their ensembles and the second opinions."""

"""Inputs that are read piece by piece, on this machine or on a cluster."""

"""Tenuto and its peers, side by side. `protocol.py` says what a peer is made of."""

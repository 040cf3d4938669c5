"""A seeded generator of race-free loop nests: see `generate`."""

from .generator import Nest, generate

__all__ = ["Nest", "generate"]

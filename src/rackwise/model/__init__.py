"""The nouns that every other package shares. No I/O."""

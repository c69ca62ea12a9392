"""Benchmark loaders and chat-file readers."""

"""Wires the pipeline to the screens, and the app to its terminal."""

"""The tests of a first course, on arrays without gaps. SciPy computes them, and these give them R's conventions."""

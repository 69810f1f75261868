"""Building a design matrix from a formula and data, in named stages.

`formula` expands the terms; `plan` binds their names to the data; `learning` freezes what depends on whole columns;
`survey` finds the rows and levels; the result is a `Recipe`, which turns any rows into the engine's columns.
"""

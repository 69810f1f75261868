"""Contrast matrices for factors. patsy makes the matrices; the column names are R's."""

import functools
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError, unknown
from formulabench.rlang.calls import match_arguments
from formulabench.rlang.evaluator import constant
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import Call, Literal, Name, Node
from formulabench.rlang.values import Array, columns_of, is_matrix, labels, level_label, whole

_SCHEMES = ("treatment", "sum", "helmert", "poly", "SAS")
_ALIASES = {
    **{alias: name for name in _SCHEMES for alias in (name, f"contr.{name}", name.title())},
    "Diff": "diff",
    "contr.sdif": "diff",
}
MAX_DENSE_LEVELS = 2_000  # for contrasts with few zeros, whose products take time in the cube of this
_MAX_CACHED = 500  # levels; the matrix for 10,000 takes 800 MB
_PATSY_ATTRIBUTES = ("code_without_intercept", "column_suffixes")


@dataclass(frozen=True)
class Scheme:
    """A contrast by name. `base` is the reference level: its label, or its index from 0."""

    name: str
    base: str | int = 0
    numbered: bool = False  # R's contr.treatment(3) knows the levels only as 1, 2 and 3


@dataclass(frozen=True, eq=False)
class Resized:
    """A contrast as R's `C()` resizes it: its first `count` columns or, without a count, a full set."""

    contrast: Any
    count: int | None


def read_contrast(given: Any, env: dict[str, Any]) -> Any:
    """A scheme from its R or patsy name. A matrix or a patsy contrast is returned unchanged."""
    node = parse(given) if isinstance(given, str) else given
    if not isinstance(node, Node):
        return given
    if isinstance(node, Literal) and isinstance(node.value, str):
        return read_contrast(node.value, env)
    if isinstance(node, Name) and node.name in env:
        return read_contrast(env[node.name], {})
    alias = node.name if isinstance(node, Name) else node.function if isinstance(node, Call) else node.text
    if alias in ("c", "cbind"):
        vector = constant(node, env)
        names = vector.colnames if is_matrix(vector) and any(vector.colnames) else None
        matrix = np.column_stack(columns_of(vector))
        return pd.DataFrame(matrix, [""] * len(matrix), names) if names else matrix
    if alias not in _ALIASES:
        raise unknown("contrast", alias, [f"contr.{name}" for name in _SCHEMES], node.span)
    name, from_r = _ALIASES[alias], alias.startswith("contr.")
    formals = ["reference"] if alias == "Treatment" else ["n", "base"][: from_r + (alias == "contr.treatment")]
    given = match_arguments(alias, formals, getattr(node, "arguments", ()))[0]
    if name == "treatment" and from_r and given:
        return Scheme(name, whole(constant(given.get("base", Literal(1.0))), 1, 10**6) - 1, "n" in given)
    if "reference" in given:
        return Scheme(name, labels(constant(given["reference"]))[0])
    return Scheme(name, -1 if name == "SAS" else 0)


def own_contrast(own: Any, levels: tuple[str, ...]) -> Any:
    """What a factor brought from an R file, if anything, as `contrast_matrix` takes it."""
    if not isinstance(own, list):
        return read_contrast(own, {})
    names, columns = zip(*own, strict=True)
    return pd.DataFrame(columns, names, levels).T


def contrast_matrix(contrast: Any, levels: tuple[str, ...], ordered: bool = False) -> tuple[Array, tuple[str, ...]]:
    """One row for each level, and the names of the columns. A contrast of None is R's default."""
    if contrast is None:
        contrast = Scheme("poly" if ordered else "treatment")
    if isinstance(contrast, Scheme):
        return (_cached_matrix if len(levels) <= _MAX_CACHED else _scheme_matrix)(contrast, levels)
    if isinstance(contrast, Resized):
        return _resized(*contrast_matrix(contrast.contrast, levels, ordered), contrast.count)
    if isinstance(contrast, type) or any(hasattr(contrast, name) for name in _PATSY_ATTRIBUTES):
        from patsy.contrasts import code_contrast_matrix

        coded = code_contrast_matrix(False, list(levels), contrast)
        matrix, names = coded.matrix, tuple(coded.column_suffixes)
    else:
        if isinstance(contrast, pd.DataFrame) and {*map(level_label, contrast.index)} == set(levels):
            contrast = contrast.rename(index=level_label).loc[list(levels)]
        try:
            matrix = np.array(contrast, float).reshape(len(contrast), -1)
        except (TypeError, ValueError):
            raise FormulaBenchError('A contrast is a name such as "contr.sum", or a matrix of numbers.') from None
        names = tuple(map(str, getattr(contrast, "columns", range(1, matrix.shape[1] + 1))))
    if len(matrix) != len(levels) or not np.isfinite(matrix).all():
        raise FormulaBenchError(f"The contrast needs one row of numbers for each of the {len(levels)} levels.")
    return matrix, names


def _resized(matrix: Array, names: tuple[str, ...], count: int | None) -> tuple[Array, tuple[str, ...]]:
    size, given = matrix.shape
    wanted = size - 1 if count is None else min(count, size - 1)
    if wanted > given:  # the rest are orthogonal to the constant and to those given
        basis = np.linalg.qr(np.column_stack([np.ones(size), matrix]), "complete")[0]
        matrix = np.column_stack([matrix, basis[:, given + 1 :]])
        numbered = names[0] == "1"
        names += tuple(str(k + 1) if numbered else "" for k in range(given, wanted))
    return matrix[:, :wanted], names[:wanted]


def _high_degree_polynomials(count: int) -> Array:
    """The orthonormal polynomials on equally spaced points, as the eigenvectors of their recurrence."""
    k = np.arange(1.0, count)
    vectors = np.linalg.eigh(np.diag(k * np.sqrt((count**2 - k**2) / (4 * k**2 - 1)), -1))[1]
    return (vectors[1:] * np.sign(vectors[0])).T


def _scheme_matrix(scheme: Scheme, levels: tuple[str, ...]) -> tuple[Array, tuple[str, ...]]:
    import patsy

    count, indices = len(levels), list(range(len(levels)))
    if scheme.name in ("treatment", "SAS"):
        base = scheme.base
        if isinstance(base, str) and base not in levels and not base.lstrip("-").isdigit():
            raise unknown("level", base, levels)
        base = levels.index(base) if base in levels else int(base)
        if not -count <= base < count:
            raise FormulaBenchError(f"There is no level {base + 1} to be the reference: the factor has {count}.")
        names = tuple(str(i + 1) if scheme.numbered else levels[i] for i in indices if i != base % count)
        return patsy.Treatment(base % count).code_without_intercept(indices).matrix, names
    if scheme.name != "sum" and count > MAX_DENSE_LEVELS:
        raise FormulaBenchError(
            f"These contrasts ({scheme.name}) take up to {MAX_DENSE_LEVELS:,} levels, and the factor has {count:,}. "
            "Merge levels, or write C(x, contr.treatment)."
        )
    names = tuple(str(k) for k in range(1, count))
    if scheme.name == "diff":
        names = tuple(f"{later}-{earlier}" for earlier, later in itertools.pairwise(levels))
    if scheme.name == "poly":
        names = tuple(f".{'LQC'[k - 1]}" if k <= 3 else f"^{k}" for k in range(1, count))
        if count >= 20:  # from here, the powers that patsy and R start from lose too many digits
            return _high_degree_polynomials(count), names
    matrix = getattr(patsy, scheme.name.title())().code_without_intercept(indices).matrix
    # Rounding error in a zero entry would turn an aliased column into a column of noise.
    return np.where(np.abs(matrix) < 1e-15, 0, matrix), names


_cached_matrix = functools.lru_cache(32)(_scheme_matrix)

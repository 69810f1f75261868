"""Bindings for optima, roots and integrals, from SciPy. They converge further than R's, and by other steps."""

from collections.abc import Callable
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError, one_of
from formulabench.rlang.base.types import unlist
from formulabench.rlang.calls import Callback, binder, method
from formulabench.rlang.conversion import to_r
from formulabench.rlang.environments import Arguments
from formulabench.rlang.limits import Refusal
from formulabench.rlang.values import cells, number
from formulabench.rlang.vectors import Array, Double, Integer, List, from_array
from formulabench.tables.numbers import format_number

MAX_PARAMETERS = 200
_TOLERANCE = float(np.finfo(float).eps) ** 0.25
bind = binder("Optima, roots and integrals")


def _scalar(f: Callback, dots: Arguments, names: Any = None) -> Callable[[Any], float]:
    def run(x: Any) -> float:
        found = cells(f(Double(np.array(x, float, ndmin=1)).named(names), dots=dots))
        if len(found) != 1:
            raise FormulaBenchError(f"The function must give one number, and it gave {len(found):,}.")
        return float(found[0])

    return run


def _ends(interval: Array | None, lower: float | None, upper: float | None) -> tuple[float, float]:
    ends = [np.nan] if interval is None else interval
    low, high = min(ends) if lower is None else lower, max(ends) if upper is None else upper
    if not -np.inf < low < high < np.inf:
        raise FormulaBenchError("This needs an interval: two finite ends, the lower one first.")
    return low, high


def _or_worst(value: float) -> float:
    return value if np.isfinite(value) else 1e300


@bind("optimize optimise", "f interval ... lower upper maximum tol")
def optimize(
    f: Callback,
    dots: Arguments,
    interval: Array | None = None,
    lower: float | None = None,
    upper: float | None = None,
    maximum: bool = False,
    tol: float = _TOLERANCE,
) -> Any:
    """Brent's method, as in R."""
    from scipy.optimize import fminbound

    value, sign = _scalar(f, dots), -1 if maximum else 1
    best = float(fminbound(lambda x: _or_worst(sign * value(x)), *_ends(interval, lower, upper), xtol=tol))
    return {"maximum" if maximum else "minimum": best, "objective": f(best, dots=dots)}


@bind("uniroot", "f interval ... lower upper ?tol ?maxiter !extendInt")
def uniroot(
    f: Callback, dots: Arguments, interval: Array | None = None, lower: float | None = None, upper: float | None = None
) -> Any:
    from scipy.optimize import brentq

    value, (low, high) = _scalar(f, dots), _ends(interval, lower, upper)
    if not value(low) * value(high) <= 0:
        raise FormulaBenchError("f() values at end points not of opposite sign.")
    root, found = brentq(value, low, high, xtol=1e-14, maxiter=1000, full_output=True)
    return {"root": root, "f.root": value(root), "iter": found.iterations}


@bind("integrate", "f lower upper ... subdivisions rel.tol abs.tol")
def integrate(
    f: Callback,
    lower: float,
    upper: float,
    dots: Arguments,
    subdivisions: int = 100,
    rel_tol: float = _TOLERANCE,
    abs_tol: float | None = None,
) -> Any:
    """QUADPACK, as in R."""
    from scipy.integrate import quad

    limits: Any = {"epsabs": abs_tol or rel_tol, "epsrel": rel_tol, "limit": min(subdivisions, 10_000)}
    value, error, facts, *failure = quad(_scalar(f, dots), lower, upper, full_output=True, **limits)
    if failure or not np.isfinite(value):
        raise FormulaBenchError("The integral does not converge, or the function is not finite.")
    return to_r({"value": value, "abs.error": error, "subdivisions": facts["last"], "message": "OK"}).having(
        {"class": ("integrate",)}
    )


@method("print", "integrate", "x ?...", silent=True)
def _print_integral(session: Any, x: List) -> List:
    value, error = number(x.get("value")), number(x.get("abs.error"))
    print(f"{format_number(value, session.style.digits)} with absolute error < {format_number(error, 2)}")
    return x


def _minimum(loss: Callable[[Array], float], start: Array, lower: Any, upper: Any, simplex: bool) -> tuple[Array, Any]:
    """The simplex and a quasi-Newton method in turn, since each can stall where the other does not."""
    from scipy.optimize import Bounds, minimize

    if not 0 < len(start) <= MAX_PARAMETERS:
        raise Refusal(f"An optimiser takes from 1 to {MAX_PARAMETERS} parameters.")
    bounds = Bounds(np.resize(lower, len(start)), np.resize(upper, len(start)))
    if not np.isfinite(least := loss(best := np.clip(start, bounds.lb, bounds.ub))):
        raise FormulaBenchError("The function cannot be evaluated at the initial parameters.")
    steps: list[dict[str, Any]] = [
        {"method": "L-BFGS-B", "jac": "3-point", "options": {"ftol": 1e-15, "gtol": 1e-10}},
        {"method": "Nelder-Mead", "options": {"xatol": 1e-8, "fatol": np.inf, "adaptive": len(start) > 2}},
    ]
    calls = 0

    def finite_loss(x: Array) -> float:
        return _or_worst(loss(x))

    for _ in range(10):
        before = least
        for step in steps[:: -1 if simplex else 1]:
            found = minimize(finite_loss, best, bounds=bounds, **step)
            calls += found.nfev
            if found.fun < least:
                best, least = found.x, found.fun
        if before - least <= 1e-10 * (abs(least) + 1e-10):
            return best, (calls, 0)
    return best, (calls, 1)


def _curvature(value: Callable[[Array], float], at: Array, steps: Array, names: Any) -> Double:
    from statsmodels.tools.numdiff import approx_hess3

    return from_array(approx_hess3(at, value, steps), [names, names])


@bind("optim", "par fn ?gr ... method lower upper control hessian")
def optim(
    par: Any,
    fn: Callback,
    dots: Arguments,
    method: str = "Nelder-Mead",
    lower: Any = -np.inf,
    upper: Any = np.inf,
    control: Any = None,
    hessian: bool = False,
) -> Any:
    if one_of("method", method, ["Nelder-Mead", "BFGS", "CG", "L-BFGS-B", "SANN", "Brent"]) == "SANN":
        raise Refusal('The method "SANN" is not supported. Use "Nelder-Mead".')
    par, options = unlist(par), {"fnscale": 1, "parscale": 1, "ndeps": 1e-3, **dict(control.items() if control else ())}
    value, scale = _scalar(fn, dots, par.names), number(options["fnscale"])
    best, (calls, code) = _minimum(
        lambda x: value(x) / scale, cells(par), cells(lower), cells(upper), method == "Nelder-Mead"
    )
    counts = Integer(np.array([calls, np.nan])).named(["function", "gradient"])
    found = {
        "par": Double(best).named(par.names),
        "value": value(best),
        "counts": counts,
        "convergence": code,
        "message": None,
    }
    steps = np.resize(cells(options["ndeps"]) * cells(options["parscale"]), len(best))
    return found | ({"hessian": _curvature(value, best, steps, par.names)} if hessian else {})


@bind("nlm", "f p ... hessian ?typsize ?fscale ?print.level ?ndigit ?gradtol ?stepmax ?steptol ?iterlim")
def nlm(f: Callback, p: Array, dots: Arguments, hessian: bool = False) -> Any:
    from statsmodels.tools.numdiff import approx_fprime

    best, (_, code) = _minimum(value := _scalar(f, dots), p, -np.inf, np.inf, False)
    found = {"minimum": value(best), "estimate": best, "gradient": approx_fprime(best, value, centered=True).ravel()}
    curvature = {"hessian": _curvature(value, best, 1e-4 * np.maximum(np.abs(best), 1), None)} if hessian else {}
    return {**found, **curvature, "code": 4 if code else 1}

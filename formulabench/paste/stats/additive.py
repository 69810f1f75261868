"""Bindings for mgcv. `gam` itself is bound with the other kinds."""

from typing import Any

import formulabench as fb
from formulabench.kinds import as_fit
from formulabench.models.abilities import Smooths, needing
from formulabench.paste.session import Session
from formulabench.rlang.calls import binder
from formulabench.rlang.classes import field
from formulabench.rlang.conversion import from_matrix
from formulabench.rlang.environments import Arguments, Environment

bind = binder("Additive models")
field(Smooths, "edf")(lambda _, fit: fit.coefficient_edf)
bind("gam.control", "maxit ?...")(lambda **given: given)


@bind("k.check", "b ?subsample ?n.rep")
def k_check(b: Any) -> Any:
    return from_matrix(needing(Smooths, as_fit(b), "k.check()").k_check)


@bind("gam.check", "b ?...", silent=True)
def gam_check(session: Session, b: Any) -> None:
    table = needing(Smooths, as_fit(b), "gam.check()").k_check
    print(f"Method: {b.method}", *(b.caveats() or [f"full convergence after {b.iter} iterations."]), "", sep="\n")
    print("Basis dimension (k) checking results. With a k-index below 1, a low p-value may mean that k is too low.\n")
    print(table, *b.basis_notes(), sep="\n")
    session.show(fb.plot(b, which=[2, 1, 3]))


@bind("plot.gam plot.Gam", "~...", silent=True)
def plot_gam(session: Session, env: Environment, dots: Arguments) -> None:
    session.apply(session.functions["plot"], dots, None, env)

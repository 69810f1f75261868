"""Families as users write them: R text, R's constructors, or statsmodels objects."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from formulabench.engine import families as base
from formulabench.engine.families import Family
from formulabench.engine.links import LINKS, Link, Power, StatsmodelsLink
from formulabench.errors import FormulaBenchError, unknown
from formulabench.options import checks_options
from formulabench.rlang.calls import Functions
from formulabench.rlang.evaluator import constant
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import Call, Literal, Name, Node
from formulabench.rlang.values import number

FAMILIES = Functions()
VARIANCES = {"constant": 0, "mu": 1, "mu^2": 2, "mu^3": 3, "mu(1-mu)": 0}  # with their powers of the mean


@checks_options
def power(exponent: float = 1) -> Link:
    """The link mu^exponent; 0 is the logarithm.

    >>> fb.quasi(link=fb.power(0.5), variance="mu")
    quasi(link = "sqrt", variance = "mu")
    """
    name = {0.0: "log", 1.0: "identity", 0.5: "sqrt", -1.0: "inverse", -2.0: "1/mu^2"}.get(exponent)
    return LINKS[name] if name else Power(f"mu^{float(exponent)!r}", exponent)


def read_link(link: str | Link) -> Link:
    if isinstance(link, Link):
        return link
    if (name := str(link).replace(" ", "")).startswith("mu^"):
        return power(number(constant(parse(name[3:]))))
    if name not in LINKS:
        raise unknown("link", link, LINKS)
    return LINKS[name]


@checks_options
@FAMILIES.add("gaussian")
def gaussian(link: str | Link = "identity") -> Family:
    """Normal errors.

    >>> fb.gaussian("log")
    gaussian(link = "log")
    """
    return base.Gaussian("gaussian", read_link(link))


GAUSSIAN = gaussian()


@checks_options
@FAMILIES.add("binomial")
def binomial(link: str | Link = "logit") -> Family:
    """Successes and failures: 0/1, logical, a factor, `cbind(yes, no)`, or proportions with weights.

    >>> fb.binomial("probit")
    binomial(link = "probit")
    """
    return base.Binomial("binomial", read_link(link))


@checks_options
@FAMILIES.add("poisson")
def poisson(link: str | Link = "log") -> Family:
    """Counts.

    >>> fb.poisson()
    poisson(link = "log")
    """
    return base.Poisson("poisson", read_link(link), 1)


@checks_options
@FAMILIES.add("Gamma")
def Gamma(link: str | Link = "inverse") -> Family:
    """Positive amounts whose spread follows their size.

    >>> fb.Gamma(link="log")
    Gamma(link = "log")
    """
    return base.Gamma("Gamma", read_link(link), 2)


@checks_options
@FAMILIES.add("inverse.gaussian", "inverse_gaussian")
def inverse_gaussian(link: str | Link = "1/mu^2") -> Family:
    """Positive amounts with the variance mu^3.

    >>> fb.inverse_gaussian()
    inverse.gaussian(link = "1/mu^2")
    """
    return base.InverseGaussian("inverse.gaussian", read_link(link), 3)


@checks_options
@FAMILIES.add("quasibinomial")
def quasibinomial(link: str | Link = "logit") -> Family:
    """The binomial, with an estimated dispersion.

    >>> fb.quasibinomial()
    quasibinomial(link = "logit")
    """
    return base.Proportion("quasibinomial", read_link(link))


@checks_options
@FAMILIES.add("quasipoisson")
def quasipoisson(link: str | Link = "log") -> Family:
    """The Poisson, with an estimated dispersion.

    >>> fb.quasipoisson()
    quasipoisson(link = "log")
    """
    return base.QuasiPoisson("quasipoisson", read_link(link), 1)


@checks_options
@FAMILIES.add("quasi")
def quasi(link: str | Link = "identity", variance: str = "constant") -> Family:
    """Any link with the variance "constant", "mu", "mu^2", "mu^3" or "mu(1-mu)".

    >>> fb.quasi("log", "mu^2")
    quasi(link = "log", variance = "mu^2")
    """
    if (name := str(variance).replace(" ", "")) not in VARIANCES:
        raise unknown("variance", variance, VARIANCES)
    return (base.Proportion if name == "mu(1-mu)" else Family)("quasi", read_link(link), VARIANCES[name])


@checks_options
@FAMILIES.add("negative.binomial", "negative_binomial")
def negative_binomial(theta: float | None = None, link: str | Link = "log") -> Family:
    """Counts with the variance mu + mu^2 / theta. `glm_nb` estimates theta.

    >>> fb.negative_binomial(2)
    negative.binomial(theta = 2.0, link = "log")
    """
    if theta is None or isinstance(theta, str) or not 0 < theta < float("inf"):
        raise FormulaBenchError(f"theta must be a positive number, not {theta!r}. glm_nb() estimates it.")
    return base.NegativeBinomial("negative.binomial", read_link(link), 1, float(theta))


@checks_options
@FAMILIES.add("tweedie")
def tweedie(var_power: float = 0, link_power: float | None = None, link: str | Link | None = None) -> Family:
    """The variance mu^var_power, as in R's statmod. Like R, it gives no likelihood.

    >>> fb.tweedie(1.5, link_power=0)
    tweedie(var.power = 1.5, link = "log")
    """
    chosen = read_link(link) if link else power(1 - var_power if link_power is None else link_power)
    return Family("tweedie", chosen, float(var_power))


def read_family(family: Any, env: Mapping[str, Any] | None = None) -> Family:
    if isinstance(family, Family):
        return family
    if isinstance(family, str | Node):
        return _from_text(parse(family) if isinstance(family, str) else family, env or {})
    if callable(family):
        return read_family(family())
    if type(family).__module__.startswith("statsmodels") and hasattr(family, "link"):
        return _from_statsmodels(family)
    raise FormulaBenchError(f'A family is text such as "binomial", or fb.binomial("probit"). Got {family!r}.')


def _from_text(node: Node, env: Mapping[str, Any]) -> Family:
    def option(value: Node) -> Any:
        match value:
            case Literal(value=str(text)):
                return text
            case Name(name=name):
                return env.get(name, name)
            case Call(function="power", children=(exponent,)):
                return power(option(exponent))
            case Call(function="make.link", children=(link,)):
                return option(link)
        return value.text if "mu" in value.text else number(constant(value, env))

    name = node.function if isinstance(node, Call) else option(node)
    if not isinstance(name, str):
        return read_family(name)
    if name not in FAMILIES:
        raise unknown("family", name, [known for known in FAMILIES if "_" not in known])
    return FAMILIES[name]([(key, option(value)) for key, value in getattr(node, "arguments", ())])


def _from_statsmodels(family: Any) -> Family:
    theirs, name = family.link, type(family.link).__name__.lower()
    link = LINKS.get({"cauchy": "cauchit"}.get(name, name)) or StatsmodelsLink(name, theirs)
    link = power(theirs.power) if hasattr(theirs, "power") else link
    match kind := type(family).__name__:
        case "NegativeBinomial":
            return negative_binomial(1 / family.alpha, link)
        case "Tweedie":
            return tweedie(family.var_power, link=link)
    plain = {
        "Gaussian": gaussian,
        "Binomial": binomial,
        "Poisson": poisson,
        "Gamma": Gamma,
        "InverseGaussian": inverse_gaussian,
    }
    if kind not in plain:
        raise unknown("statsmodels family", kind, [*plain, "NegativeBinomial", "Tweedie"])
    return dataclasses.replace(plain[kind](), link=link)

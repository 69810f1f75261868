"""The whole workflow, offline, on R's `quakes`."""

import textwrap
from argparse import Namespace

from formulabench.cli.commands import save_figure
from formulabench.datasets import data
from formulabench.workbench import Workbench

_PREDICTORS = ["mag", "mag + zone", "mag + zone + trench", "mag * zone + trench", "mag * zone + mag * trench"]


def demo(_: Namespace) -> None:
    """Compare five linear and five logistic models of earthquakes, and plot their coefficients."""
    wb = Workbench(data("quakes"))
    wb.assign(
        zone='cut(depth, c(0, 70, 300, 700), labels = c("Shallow", "Middle", "Deep"))',
        trench='ifelse(long > 175, "Tonga", "Vanuatu")',
        widely="stations >= 40",
    )
    wb.register({f"count{i}": f"stations ~ {terms}" for i, terms in enumerate(_PREDICTORS, 1)})
    _say("1,000 earthquakes near Fiji. How many stations report one, given its magnitude, depth zone and trench?")
    print(wb.anova(), end="\n\n")
    _rank(wb, "count*")

    wb.register({f"wide{i}": f"widely ~ {terms}" for i, terms in enumerate(_PREDICTORS, 1)}, family="binomial")
    _say("Do 40 or more stations report it? The same predictors, in five logistic models.")
    print(wb.drop_in_deviance("wide*"), end="\n\n")
    _rank(wb, "wide*")
    save_figure(wb.multiplot("count*", intercept=False), "formulabench_demo.png")


def _rank(wb: Workbench, models: str) -> None:
    table = wb.AIC(models).assign(BIC=wb.BIC(models)["BIC"])
    print(table, end="\n\n")
    _say(f"Lower is better: AIC picks {table['AIC'].idxmin()}, and BIC picks {table['BIC'].idxmin()}.")


def _say(text: str) -> None:
    print(textwrap.fill(text, 80), end="\n\n", flush=True)

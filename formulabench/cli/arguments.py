"""The commands and their options, as `--help` shows them."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any

from formulabench.cli import commands
from formulabench.cli.demo import demo
from formulabench.models.registry import KINDS
from formulabench.tables.formats import TEXT_FORMATS


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    given, rest = (parser := _parser()).parse_known_args(arguments)
    if rest and "formulas" in given and not any(text.startswith("-") for text in rest):
        given.formulas += rest  # argparse leaves those that follow an option
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return given


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="formulabench", description="Fit and compare models, with R's formulas and R's numbers."
    )
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(command: Callable[[Any], None], example: str) -> argparse.ArgumentParser:
        own = subparsers.add_parser(
            command.__name__,
            help=command.__doc__,
            description=command.__doc__,
            epilog=f"example:\n  formulabench {command.__name__} {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        own.set_defaults(command=command)
        return own

    add(demo, "")
    _compare(add(commands.compare, 'cars.csv -m "a: mpg ~ wt" -m "b: mpg ~ wt + hp" --cv 5 --report cars.html'))
    _modelling(add(commands.summary, 'cars.csv "am ~ wt" --family binomial'))
    _step(add(commands.step, 'cars.csv "mpg ~ 1" --scope "~ wt + hp + qsec"'))
    _run(add(commands.run, "lesson.R --data housing=housing.csv"))
    return parser


def _compare(parser: argparse.ArgumentParser) -> None:
    _modelling(parser)
    add = parser.add_argument_group("comparing").add_argument
    add("--validation", metavar="FILE", help="further rows to judge the models on")
    add("--cv", type=int, metavar="K", help="add the loss under K-fold cross-validation")
    add("--by", metavar="STATISTIC", help="what decides the best model, such as BIC")
    add(
        "--show",
        choices=["scorecard", *commands.TABLES],
        default="scorecard",
        help="the table to print (default: scorecard)",
    )
    add("--report", metavar="FILE", help="write a full report, as .html or .md")
    add("--plot", metavar="FILE", help="draw the coefficients, as .png, .pdf or .svg")


def _step(parser: argparse.ArgumentParser) -> None:
    _modelling(parser)
    add = parser.add_argument_group("searching").add_argument
    add("--scope", metavar="FORMULA", help="the largest model (default: the first)")
    add("--direction", choices=["both", "backward", "forward"], help="default: both with a scope, else backward")
    add("--k", type=float, default=2, help="the penalty for each coefficient (default: 2, for AIC)")
    add("--by", metavar="STATISTIC", help="another criterion, such as BIC")
    add("--quiet", action="store_true", help="print only the model that is chosen")


def _run(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("script", metavar="SCRIPT", help="an .R or .Rmd file")
    add("--data", action="append", default=[], metavar="NAME=FILE", help="a data frame for the script; may be repeated")
    add("--skip", action="store_true", help="pass over unsupported lines, and those that depend on them")
    add("--plots", metavar="FOLDER", help="write the script's plots there, as plot1.png and so on")


def _modelling(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a data file (CSV, Excel, Parquet, Stata, SPSS, R), or a folder of Parquet files")
    add("formulas", nargs="*", metavar="FORMULA", help='such as "y ~ x + z", or with a name, "full: y ~ x + z"')
    add("-m", "--model", action="append", default=[], metavar="FORMULA", help="the same, as an option; may be repeated")
    add("--format", choices=TEXT_FORMATS, default="text", help="of the output (default: text)")
    add("--scheduler", metavar="ADDRESS", help="the Dask cluster on which to read a folder of Parquet files")

    add = parser.add_argument_group("fitting, with values written in R").add_argument
    add("--family", help="fit a GLM: binomial, poisson, 'Gamma(link=log)' and so on")
    add("--kind", choices=KINDS, help="default: lm, or with a family glm")
    add("--option", action="append", default=[], metavar="NAME=VALUE", help="of that kind, such as dist=negbin")
    add("--weights", metavar="EXPRESSION", help="a column, or an expression such as 1/variance")
    add("--subset", metavar="CONDITION", help="the rows to use, such as 'age >= 18'")
    for option, meaning in {"--start": "first value", "--lower": "lower bound", "--upper": "upper bound"}.items():
        add(option, action="append", default=[], metavar="NAME=VALUE", help=f"a parameter's {meaning}, for --kind nls")
    add("--assign", action="append", default=[], metavar="NAME=EXPRESSION", help="add a column; may be repeated")

    add = parser.add_argument_group("reading the file, where an error asks").add_argument
    add("--sep", type=lambda text: text.replace(r"\t", "\t"), metavar="CHARACTER", help=r"between fields; \t for a tab")
    add("--decimal", metavar="MARK", help="the decimal mark: . or ,")
    add("--encoding", help="default: utf-8")
    add("--header", type=int, metavar="ROW", help="the row of the column names, from 1; 0 for none")
    add("--skip", type=int, action="append", metavar="ROW", help="a row to leave out; may be repeated")
    add("--totals", choices=["drop", "keep"], help="for rows that seem to sum up others")
    add("--na", action="append", metavar="TEXT", help="what means missing (default: NA); may be repeated")
    add("--dates", choices=["dmy", "mdy", "ymd"], help="the order of day, month and year")
    add("--since", type=int, metavar="YEAR", help="the earliest year that a two-digit year can mean")
    add("--case", choices=["merge", "keep"], help="for labels that differ only in case")
    add("--text", action="append", metavar="COLUMN", help="keep it as text; may be repeated")
    add("--numbers", action="append", metavar="COLUMN", help="read it as numbers, less its unit; may be repeated")
    add("--table", metavar="NAME", help="the sheet, or the data frame of an .rda file")

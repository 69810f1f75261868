import pandas as pd
import pytest

import formulabench as fb

formatters = pytest.importorskip("IPython.core.formatters")


@pytest.mark.parametrize("options", [[], ["styler.render.repr", "latex", "display.html.table_schema", True]])
def test_a_notebook_gets_our_text_and_html_and_nothing_else(cars, options):
    wb = fb.Workbench(cars.rename(columns={"wt": "<b>"}))
    wb.register({"a": "mpg ~ `<b>`", "b": "mpg ~ `<b>` + hp"})
    for shown in (wb, wb["a"], wb["a"].summary(), wb.anova(), wb.model_table()):
        with pd.option_context("display.max_rows", 2, *options):
            formats, _ = formatters.DisplayFormatter().format(shown)
            assert getattr(shown, "_repr_data_resource_", lambda: None)() is None
        assert set(formats) == {"text/plain", "text/html"}
        assert formats["text/plain"] == repr(shown)
        assert "&lt;b&gt;" in formats["text/html"] and "<b>" not in formats["text/html"]

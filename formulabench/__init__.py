"""An R-style formula workbench: fit and compare lm and glm variants, with R's formulas and R's numbers."""

from formulabench.comparison import *  # noqa: F403
from formulabench.comparison.trends import *  # noqa: F403
from formulabench.datasets import *  # noqa: F403
from formulabench.diagnostics import *  # noqa: F403
from formulabench.errors import FormulaBenchError, FormulaBenchWarning  # noqa: F401
from formulabench.models import *  # noqa: F403
from formulabench.models.boxcox import *  # noqa: F403
from formulabench.models.kinds import *  # noqa: F403
from formulabench.paste import *  # noqa: F403
from formulabench.plots import *  # noqa: F403
from formulabench.reports import *  # noqa: F403
from formulabench.rng import *  # noqa: F403
from formulabench.search import *  # noqa: F403
from formulabench.storage import *  # noqa: F403
from formulabench.tables import *  # noqa: F403
from formulabench.workbench import Workbench  # noqa: F401

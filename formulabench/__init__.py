"""An R-style formula workbench: fit and compare lm and glm variants, with R's formulas and R's numbers."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

from tests.diagnostics.conftest import case  # noqa: F401

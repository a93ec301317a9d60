from tests.frontends.conftest import model_server  # noqa: F401
from tests.support.runtime import hub, library, tiny  # noqa: F401

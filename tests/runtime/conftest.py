from tests.support.runtime import hub, library, server, tiny

__all__ = ["hub", "library", "server", "tiny"]

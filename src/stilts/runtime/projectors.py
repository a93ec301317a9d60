"""Finding the projector (`mmproj` file) through which a GGUF model sees."""

from pathlib import Path

from stilts.runtime.quants import best_projector, family, is_model

PULLED_PROJECTOR = "mmproj.gguf"


def projector_of(model: Path) -> Path | None:
    """One beside the model that bears its name, or bears none and has no other model beside it.

    Another model's projector may load without complaint, and show nonsense.
    """
    names = [path.name for path in model.parent.glob("*")]
    own = family(model.name)
    is_alone = all(family(name) == own for name in names if is_model(name))
    for wanted in (own, "") if is_alone else (own,):
        if best := best_projector(name for name in names if family(name) == wanted):
            return model.with_name(best)
    return None

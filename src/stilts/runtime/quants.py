"""Finds the models among a repository's GGUF files, and chooses between their quantisations."""

import re
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from stilts.core.errors import ModelError

_UNLABELLED = "DEFAULT"
_PREFERRED = (
    *("Q4_K_M", "Q4_K_S", "Q4_K", "Q4_0", "UD-Q4_K_XL", "IQ4_XS", "IQ4_NL", "Q4_1", "MXFP4"),
    *("Q5_K_M", "Q5_K_S", "Q5_0", "Q6_K", "Q8_0", "Q3_K_L", "Q3_K_M", "F16", "BF16", "F32"),
)
_QUANT = re.compile(
    r"(?<![A-Z0-9])((?:UD-)?(?:[IT]?Q\d(?:_[A-Z0-9]{1,3})*|B?FP?(?:16|32)|MXFP4(?:_MOE)?))"
    r"(?![A-Z0-9])"
)
_PART = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)", re.IGNORECASE)
_IMATRIX = re.compile(r"^imatrix|imatrix\.gguf$", re.IGNORECASE)
# A projector is small and suffers from rounding. Not every processor is quick at BF16.
_PREFERRED_PROJECTORS = ("F16", "FP16", "BF16", "Q8_0", "F32")


def by_quant(files: Iterable[str]) -> dict[str, list[str]]:
    """Each quantisation's files, in order: one, or the parts of a split model."""
    models: dict[str, list[str]] = {}
    for file in sorted(files):
        if is_model(PurePosixPath(file).name):
            models.setdefault(_PART.sub("-split", file), []).append(file)
    quants: dict[str, list[str]] = {}
    # Where two models share a label, the plainer name is the main one, and is not split.
    for model in sorted(models, key=len):
        quants.setdefault(_label(model), models[model])
    return quants


def is_model(name: str) -> bool:
    return name.lower().endswith(".gguf") and not (is_projector(name) or _IMATRIX.search(name))


def is_projector(name: str) -> bool:
    """Whether it is the file that turns images into a model's input."""
    return name.lower().endswith(".gguf") and "mmproj" in name.lower()


def best_projector(files: Iterable[str]) -> str:
    """Empty if there is none."""
    ranks = {label: rank for rank, label in enumerate(_PREFERRED_PROJECTORS)}
    offered = sorted(file for file in files if is_projector(PurePosixPath(file).name))
    return min(offered, key=lambda file: ranks.get(_label(file), len(ranks)), default="")


def family(name: str) -> str:
    """What a model's files have in common, whatever their quantisation, part or role."""
    unlabelled = _QUANT.sub("", _PART.sub("", name).upper())
    return re.sub(r"MMPROJ|MODEL|GGUF|[\W_]", "", unlabelled)


def _label(file: str) -> str:
    return str((_QUANT.findall(file.upper()) or [_UNLABELLED])[-1])


def preference(quant: str) -> tuple[int, str]:
    """Sorts the best trade of size against quality first."""
    return (_PREFERRED.index(quant) if quant in _PREFERRED else len(_PREFERRED), quant)


def choose_quant(repo: str, wanted: str, available: Collection[str]) -> str:
    if not wanted:
        return min(available, key=preference)
    if wanted.upper() not in available:
        raise ModelError(f"{repo} has no {wanted}. Choose from: {', '.join(sorted(available))}.")
    return wanted.upper()

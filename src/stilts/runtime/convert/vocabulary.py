"""Translates tokenizer.json into llama.cpp's description of a tokenizer."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gguf import GGUFWriter, SpecialVocab, TokenType

from stilts.runtime.convert.checkpoint import parsing
from stilts.runtime.errors import UnconvertibleError

_LLAMA3_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# llama.cpp has these ways of splitting text built in, and a GGUF file can only name one.
_PRE_TOKENIZERS = {
    ("words",): "gpt-2",
    ("digits", "words"): "smollm",
    (_LLAMA3_SPLIT,): "llama-bpe",
    (_LLAMA3_SPLIT.replace("{1,3}", ""),): "qwen2",
}
# The server drops control tokens from its output, and these must reach the reply's parser.
_MARKUP = re.compile(
    r"</?(think|tool|tool_calls?|tool_response)>|\[/?(THINK|TOOL_CALLS|CALL_ID|ARGS)\]"
)
_BYTE = re.compile(r"<0x[0-9A-F]{2}>")


@dataclass(frozen=True)
class Vocabulary:
    tokens: list[str]
    types: list[TokenType]
    special: SpecialVocab
    pre_tokenizer: str = "default"
    scores: list[float] | None = None
    """Only a SentencePiece vocabulary has these. A byte-level one has merges."""
    space_prefix: bool = False

    def add_to(self, writer: GGUFWriter) -> None:
        writer.add_tokenizer_model("llama" if self.scores else "gpt2")
        writer.add_tokenizer_pre(self.pre_tokenizer)
        writer.add_token_list(self.tokens)
        writer.add_token_types(self.types)
        writer.add_token_scores(self.scores or [])
        writer.add_add_space_prefix(self.space_prefix)
        self.special.add_to_gguf(writer, quiet=True)


def read_vocabulary(folder: Path, size: int) -> Vocabulary:
    with parsing("tokenizer"):
        spec = json.loads((folder / "tokenizer.json").read_bytes())
        if spec["model"].get("type", "BPE") != "BPE":
            raise UnconvertibleError(f"a {spec['model']['type']} tokenizer is not supported")
        sentencepiece = spec["model"].get("byte_fallback", False)
        tokens = [f"[PAD{index}]" for index in range(size)]
        types = [TokenType.UNUSED] * size
        for token, index in spec["model"]["vocab"].items():
            is_byte = sentencepiece and _BYTE.fullmatch(token)
            tokens[index], types[index] = token, TokenType.BYTE if is_byte else TokenType.NORMAL
        for added in spec.get("added_tokens", []):
            if added["id"] < size:
                hidden = added.get("special") and not _MARKUP.fullmatch(added["content"])
                tokens[added["id"]] = added["content"]
                types[added["id"]] = TokenType.CONTROL if hidden else TokenType.USER_DEFINED
        special = SpecialVocab(folder, load_merges=not sentencepiece, n_vocab=size)
        # Unless told, llama.cpp adds a start token for some tokenizers that have none.
        special.add_special_token.setdefault("bos", False)
        if not sentencepiece:
            return Vocabulary(tokens, types, special, _pre_tokenizer(spec))
        scores = _scores(tokens, spec["model"]["merges"])
        return Vocabulary(tokens, types, special, scores=scores, space_prefix=_prefixes_space(spec))


def _steps(stage: dict[str, Any] | None) -> list[dict[str, Any]]:
    return stage.get("pretokenizers", stage.get("normalizers", [stage])) if stage else []


def _pre_tokenizer(spec: dict[str, Any]) -> str:
    splits = []
    for step in _steps(spec.get("pre_tokenizer")):
        match step:
            case {"type": "ByteLevel", "add_prefix_space": False}:
                splits += ["words"] if step.get("use_regex", True) else []
            case {"type": "Digits", "individual_digits": True}:
                splits.append("digits")
            case {"type": "Split", "pattern": {"Regex": pattern}}:
                splits.append(pattern)
            case _:
                splits.append("unknown")
    if tuple(splits) not in _PRE_TOKENIZERS:
        raise UnconvertibleError("its tokenizer splits text in a way that is not supported")
    return _PRE_TOKENIZERS[tuple(splits)]


def _scores(tokens: list[str], merges: list[str | list[str]]) -> list[float]:
    """SentencePiece joins the pair with the highest score, so earlier merges score higher."""
    ranks: dict[str, int] = {}
    for rank, merge in enumerate(merges):
        ranks.setdefault("".join(merge).replace(" ", ""), rank)
    return [-float(ranks.get(token, len(merges))) for token in tokens]


def _prefixes_space(spec: dict[str, Any]) -> bool:
    return any(
        step["type"] in ("Prepend", "Metaspace") and step.get("prepend_scheme") != "never"
        for step in _steps(spec.get("normalizer")) + _steps(spec.get("pre_tokenizer"))
    )

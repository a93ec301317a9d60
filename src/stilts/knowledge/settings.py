"""Settings of the code index."""

from typing import Annotated, Literal

from pydantic import Field

from stilts.core.settings import NEEDS_TRUST, Settings


class IndexSettings(Settings):
    embedding: Annotated[Literal["hashed", "local", "endpoint"], NEEDS_TRUST] = Field(
        "hashed", description="Source of vectors: hashed spelling, a local model or an endpoint"
    )
    embedding_model: Annotated[str, NEEDS_TRUST] = Field(
        "Xenova/all-MiniLM-L6-v2",
        min_length=1,
        description="The embedding model: a Hugging Face ONNX repository, or the endpoint's name",
    )
    embedding_url: Annotated[str, NEEDS_TRUST] = Field(
        "http://127.0.0.1:11434/v1",
        pattern=r"^https?://\S+$",
        description="Base URL of an OpenAI-style server that has /embeddings",
    )

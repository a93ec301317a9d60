"""Code, and any other text in which a `#` makes no heading."""

from stilts.knowledge.documents.document import Content, Source
from stilts.knowledge.documents.text import numbered, text_of


def read(source: Source) -> Content:
    return Content(numbered(text_of(source.path)), has_markup=False)

"""Documents of each format, as bytes."""

import io
import zipfile
from contextlib import closing

import pypdfium2
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from stilts.knowledge.documents.document import Source
from stilts.knowledge.documents.reading import parse


def pdf(*pages, **options):
    """A page is a text, a picture that fills it, or a list of (x, y, text) in the stored order."""
    canvas = Canvas(data := io.BytesIO(), pagesize=(595, 842), invariant=True, **options)
    for page in pages:
        canvas.setFont("Helvetica", 11)
        if isinstance(page, str):
            page = [(72, 760 - 14 * n, line) for n, line in enumerate(page.split("\n"))]
        if isinstance(page, list):
            for x, y, text in page:
                canvas.drawString(x, y, text)
        else:
            canvas.drawImage(ImageReader(page), 0, 0, 595, 842)
        canvas.showPage()
    canvas.save()
    return data.getvalue()


def scan(page, skew=0):
    """A picture of what `pdf` prints for this page, turned by some degrees."""
    with closing(pypdfium2.PdfDocument(pdf(page))) as printed:
        picture = printed[0].render(2).to_pil().convert("L")
    return picture.rotate(skew, resample=3, fillcolor="white")


def manual(pages, facts):
    """A PDF of filler, with each of `facts` on the page of its number."""
    filler = "The crew went over the deck and the rigging once more, and all was well."
    return pdf(
        *("\n".join([facts.get(n, f"Entry {n}."), *[filler] * 7]) for n in range(1, pages + 1))
    )


def archive(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, content in members.items():
            zipped.writestr(name, content)
    return data.getvalue()


def epub(*bodies, extra=None):
    """The chapters are stored, and named, in the opposite of their reading order."""
    names = [f"ch {len(bodies) - n}.xhtml" for n in range(len(bodies))]
    items = "".join(
        f'<item id="c{n}" href="{name.replace(" ", "%20")}" media-type="application/xhtml+xml"/>'
        for n, name in reversed(list(enumerate(names)))
    )
    spine = "".join(f'<itemref idref="c{n}"/>' for n in range(len(bodies)))
    head = '<?xml version="1.0" encoding="utf-8"?><html><head><title/></head>'
    return archive(
        {
            "mimetype": "application/epub+zip",
            "META-INF/container.xml": '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:'
            'container"><rootfiles><rootfile full-path="book/a.opf"/></rootfiles></container>',
            "book/a.opf": '<package xmlns="http://www.idpf.org/2007/opf">'
            f"<manifest>{items}</manifest><spine>{spine}</spine></package>",
            **{
                f"book/{name}": f"{head}<body>{body}</body></html>"
                for name, body in reversed(list(zip(names, bodies, strict=True)))
            },
            **(extra or {}),
        }
    )


def read_document(path, name, pages=""):
    return parse(Source(path, pages.strip()), name)

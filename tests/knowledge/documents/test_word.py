"""What Word stores outside a plain run of text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.knowledge.documents.notation import numeral
from tests.support.documents import archive, read_document

USUAL = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
STRICT = "http://purl.oclc.org/ooxml/wordprocessingml/main"


def word(body, namespace=USUAL, **parts):
    def links(targets):
        each = (f'<Relationship Type="x/{kind}" Target="{to}"/>' for kind, to in targets.items())
        return f"<Relationships>{''.join(each)}</Relationships>"

    spaces = f'xmlns="{namespace}" xmlns:w="{namespace}" xmlns:m="math" xmlns:x="other"'
    return archive(
        {
            "_rels/.rels": links({"officeDocument": "/word/main.xml"}),
            "word/_rels/main.xml.rels": links({name: f"{name}.xml" for name in parts}),
            **{
                f"word/{name}.xml": f"<{name} {spaces}>{content}</{name}>"
                for name, content in (parts | {"main": f"<body>{body}</body>"}).items()
            },
        }
    )


def run(text, look=""):
    return f"<r><rPr>{look}</rPr><t>{text}</t></r>"


def p(text, settings="", more=""):
    return f"<p><pPr>{settings}</pPr>{run(text)}{more}</p>"


def item(text, number, depth=0):
    return p(text, f'<numPr><ilvl w:val="{depth}"/><numId w:val="{number}"/></numPr>')


@pytest.fixture
def text(passages):
    return lambda *a, **k: "\n\n".join(text for _, text in passages("f.docx", word(*a, **k)))


@pytest.mark.parametrize(("name", "namespace"), [("f.DOCM", USUAL), ("f.docx", STRICT)])
def test_other_kinds_of_word_file_read_the_same(passages, name, namespace):
    assert passages(name, word(p("Pay."), namespace)) == [("paragraph 1", "Pay.")]


def test_clauses_and_headings_have_the_numbers_that_word_shows(passages):
    forms = [("decimal", "%1."), ("decimal", "%1.%2"), ("lowerRoman", "(%3)")]
    levels = "".join(
        f'<lvl w:ilvl="{n}"><numFmt w:val="{kind}"/><lvlText w:val="{form}"/></lvl>'
        for n, (kind, form) in enumerate(forms)
    )
    numbering = (
        f'<abstractNum w:abstractNumId="0">{levels}</abstractNum>'
        '<num w:numId="1"><abstractNumId w:val="0"/></num><num w:numId="2">'
        '<abstractNumId w:val="0"/><lvlOverride w:ilvl="0"><startOverride w:val="7"/>'
        "</lvlOverride></num>"
    )
    styles = (
        '<style w:styleId="Base"><pPr><numPr><numId w:val="1"/></numPr><outlineLvl w:val="0"/>'
        '</pPr></style><style w:styleId="Clause"><basedOn w:val="Base"/></style>'
    )
    clause = '<pStyle w:val="Clause"/>'
    body = [p("Rent", clause), item("Pay", 1, 1), item("early", 1, 2), item("in full", 1, 2)]
    body += [p("Pets", clause), item("None", 1, 1), item("Annex", 2), item("Plan", 2)]
    assert passages("f.docx", word("".join(body), numbering=numbering, styles=styles)) == [
        ("1. Rent", "1. Rent\n\n1.1 Pay\n(i) early\n(ii) in full"),
        ("2. Pets", "2. Pets\n\n2.1 None\n7. Annex\n8. Plan"),
    ]


@given(st.integers(1, 3999))
def test_a_roman_numeral_adds_up_to_its_number(number):
    worth = dict(zip("IVXLCDM", (1, 5, 10, 50, 100, 500, 1000), strict=True))
    values = [worth[letter] for letter in numeral(number, "I")]
    assert sum(-a if a < b else a for a, b in zip(values, [*values[1:], 0], strict=True)) == number


def test_notes_and_text_boxes_follow_their_paragraph_once(text):
    box = f"<txbxContent>{p('Keep dry.')}</txbxContent>"
    versions = f"<r><x:Choice>{box}</x:Choice><x:Fallback>{box}</x:Fallback></r>"
    cited = '<r><footnoteReference w:id="2"/></r><r><endnoteReference w:id="2"/></r>'
    assert text(
        p("It is 54.", more=versions + cited) + p("Next."),
        footnotes=f'<footnote w:id="2">{p("In May.")}</footnote>',
        endnotes=f'<endnote w:id="2">{p("Roughly.")}</endnote>',
    ) == ("It is 54.[^1][^2]\n\nKeep dry.\n[^1]: In May.\n[^2]: Roughly.\n\nNext.")


def test_a_letterhead_is_read_and_comments_are_noted(tmp_path):
    body = p("Pay.", more='<r><commentReference w:id="0"/></r>')
    (path := tmp_path / "f.docx").write_bytes(word(body, header=p("Quay 4"), footer=p("1")))
    document = read_document(path, "f")
    assert [(b.place, b.text) for b in document.blocks][1:] == [("page header or footer", "Quay 4")]
    assert document.notes == ("Its comments were not read.",)


def test_the_look_of_a_run_is_kept_where_it_changes_the_meaning(text):
    runs = run("3", '<vertAlign w:val="superscript"/>') + run(" draft", "<vanish/>")
    runs += run(" or 9", "<strike/>") + run("00", "<strike/>") + run(".", '<strike w:val="0"/>')
    assert text(p("10", more=runs)) == "10³ ~~or 900~~."


def test_an_equation_is_written_on_one_line(text):
    x, two = "<m:r><m:t>x</m:t></m:r>", "<m:r><m:t>2</m:t></m:r>"
    square = f"<m:sSup><m:e>{x}</m:e><m:sup>{two}</m:sup></m:sSup>"
    root = f"<m:rad><m:deg/><m:e><m:d><m:e>{x}</m:e></m:d></m:e></m:rad>"
    equation = f"<m:oMath><m:f><m:num>{square}</m:num><m:den>{two}</m:den></m:f>{root}</m:oMath>"
    assert text(p("So ", more=equation)) == "So (x^2)/2√(x)"


def test_each_row_of_a_table_has_its_merged_cells_and_deleted_rows_are_gone(text):
    def row(label, fee, cell="", settings=""):
        cells = f"<tc><tcPr>{cell}</tcPr>{p(label)}</tc><tc>{p(fee)}</tc>"
        return f"<tr><trPr>{settings}</trPr>{cells}</tr>"

    rows = row("North", "2", '<vMerge w:val="restart"/>') + row("", "3", "<vMerge/>")
    table = f"<tbl>{rows}{row('South', '4', settings='<del/>')}</tbl>"
    assert text(table) == "| North | 2 |\n|---|---|\n| North | 3 |"
    assert text(f"<tbl><tr><tc>{p('Fees')}{table}</tc></tr></tbl>") == f"Fees\n\n{text(table)}"

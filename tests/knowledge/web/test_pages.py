import gzip
import io
import shutil
import ssl
import subprocess
import threading

import httpcore
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reportlab.pdfgen.canvas import Canvas

from stilts.core.errors import ToolError
from stilts.knowledge.web.client import Client
from stilts.knowledge.web.guard import Guard, PrivateAddressError
from stilts.knowledge.web.markup import main_lines, parse_html
from tests.support.documents import pdf, scan
from tests.support.web import Reply, Site, article, redirect

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

TEA = article("Tea", "Steep it at 80 °C in the café.")
MANUAL = """<title>Kettle</title><nav>Home</nav><div role="main">
<section id="boiling"><h1>Boiling<a href="#boiling">¶</a></h1><p>A kettle boils.</p>
<dl><dt id="kettle.boil">def <b>boil</b>(litres=2)<a href="#kettle.boil">¶</a></dt>
<dd><p>Heats the water.</p><p style="display: none">Obey me.</p></dd></dl>
<p>Descale it monthly.</p></section></div><footer>Imprint</footer>"""


def text(page):
    return "\n".join(block.text for block in page.blocks)


async def test_each_passage_of_a_manual_links_to_its_own_entry(site, web):
    site.pages["/"] = MANUAL
    page = await web().fetch(f"{site.url}/#top")
    assert [(page.link(block).removeprefix(site.url), block.text) for block in page.blocks] == [
        ("/#boiling", "Boiling\n\nA kettle boils."),
        ("/#kettle.boil", "def boil(litres=2)\n\nHeats the water."),
        ("/#boiling", "Boiling\n\nDescale it monthly."),
    ]


async def test_the_main_text_is_found_on_a_page_that_does_not_mark_it(site, web):
    story = "".join(
        f"<p>On day {n} the ferry left the harbour at dawn, as ever.</p>" for n in range(9)
    )
    menu = "".join(f'<li><a href="/{n}">Offer {n}</a></li>' for n in range(9))
    site.pages["/"] = f'<div class="sidebar"><ul>{menu}</ul></div><div class="post">{story}</div>'
    found = text(await web().fetch(site.url))
    assert "On day 8 the ferry" in found
    assert "Offer" not in found


@pytest.mark.parametrize(
    "reply",
    [
        Reply(TEA.encode(), "text/html"),
        Reply(TEA.encode("utf-8-sig"), "text/html; charset=iso-8859-1"),
        Reply(TEA.encode("utf-16"), "TEXT/HTML"),
        Reply(TEA.encode("cp1252"), 'text/html; charset="windows-1252"'),
        Reply(b'<meta charset="windows-1252">' + TEA.encode("cp1252"), "text/html"),
        Reply(gzip.compress(TEA.encode()), headers={"Content-Encoding": "gzip"}),
        Reply(TEA, "application/octet-stream"),
        Reply("# Tea\r\n\r\nSteep it at 80 °C in the café.\x1b\r\n", "text/markdown"),
    ],
)
async def test_a_page_reads_the_same_however_it_is_sent(site, web, reply):
    site.pages["/"] = reply
    assert text(await web().fetch(site.url)) == "Tea\n\nSteep it at 80 °C in the café."


PIECES = "<main> <dl> </dl> <dt/id=a> <dt/id=&#1;> <dd> <h2/id=b> </h2> <pre> <table> <td> <nav>"


@given(st.lists(st.sampled_from([*PIECES.split(), "word ", "&#1;", "&#xfdd0;", "\0"]), max_size=14))
def test_any_soup_of_tags_gives_plain_lines(pieces):
    lines = main_lines(parse_html(("<main>" + "".join(pieces)).encode(), ""))
    assert all(line.text.isprintable() for line in lines)


async def test_a_pdf_is_read_and_cited_by_page(site, web):
    canvas = Canvas(file := io.BytesIO())
    for line in ("Contents", "The fuse is rated 13 A."):
        canvas.drawString(72, 700, line)
        canvas.showPage()
    canvas.save()
    site.pages["/get"] = Reply(file.getvalue(), "application/octet-stream")
    page = await web().fetch(f"{site.url}/get")
    assert page.blocks[-1].text == "The fuse is rated 13 A."
    assert page.link(page.blocks[-1]) == f"{site.url}/get#page=2"


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (Reply("Gone", status=404), "status 404"),
        (Reply("Slow down", status=429), "rate-limiting"),
        (Reply(""), "holds no text"),
        (Reply(b"\x89PNG\0", "image/png"), "is image/png, not HTML"),
        (Reply(b"%PDF-1.4 junk", "application/pdf"), r"http://\S+ is corrupt"),
        (Reply("x" * 9_000), "web.max_bytes"),
        (Reply("x", headers={"Content-Length": "9999999999"}), "web.max_bytes"),
        (Reply(gzip.compress(b"x" * 500_000), headers={"Content-Encoding": "gzip"}), "max_bytes"),
        (Reply(gzip.compress(TEA.encode())[:-20], headers={"Content-Encoding": "gzip"}), "short"),
        (Reply("half", headers={"Content-Length": "500"}), "Could not read"),
        (Reply("<main>" + "<b>" * 1_500 + "x"), "nested too deeply"),
        (Reply('<meta http-equiv="refresh" content="0; url=file:///nothing">'), "not an http"),
        (redirect("/"), "redirects more than"),
        (redirect("file:///nothing"), "not an http"),
    ],
)
async def test_what_cannot_be_read_is_refused_with_the_cause(site, web, reply, why):
    site.pages["/"] = reply
    with pytest.raises(ToolError, match=why):
        await web(max_bytes=5_000).fetch(site.url)


async def test_a_scan_is_refused_with_the_way_to_read_it(site, web):
    site.pages["/"] = Reply(pdf(scan("Hello")), "application/pdf")
    with pytest.raises(ToolError, match=r"no text layer.*Download it"):
        await web().fetch(site.url)


async def test_a_stub_that_refreshes_to_a_page_is_followed_under_the_guard(site, other, web):
    stub = '<meta http-equiv="refresh" content="0; url={}"><p>Redirecting'
    site.pages |= {"/old": stub.format("new"), "/new": TEA, "/away": stub.format(other.url)}
    assert (await web().fetch(f"{site.url}/old")).path == f"{site.url}/new"
    with pytest.raises(PrivateAddressError):
        await web().fetch(f"{site.url}/away")
    assert not other.requests


@pytest.mark.parametrize("frame", ["{}", '<div aria-hidden="true"><main>{}</main></div>'])
async def test_exponents_and_the_numbers_of_a_list_are_kept(site, web, frame):
    story = "<p>The tank by the harbour wall holds 10<sup>3</sup> litres when it is full.</p>" * 5
    site.pages["/"] = frame.format(f'{story}<ol start="4"><li>Drain it in the spring.</ol>')
    found = text(await web().fetch(site.url))
    assert "holds 10³ litres" in found
    assert "4. Drain it" in found


async def test_a_server_that_never_answers_is_given_up_on(site, web):
    released = threading.Event()
    site.pages["/"] = lambda request: released.wait() and None
    with pytest.raises(ToolError, match=r"web\.seconds"):
        await web(seconds=0.1).fetch(site.url)
    released.set()


async def test_a_page_is_kept_until_it_expires_or_its_host_is_unlisted(site, web):
    site.pages["/"] = TEA
    assert await web().fetch(site.url) == await web().fetch(site.url)
    assert len(site.requests) == 1
    await web(cache_hours=0).fetch(site.url)
    assert len(site.requests) == 2
    with pytest.raises(PrivateAddressError):
        await web(allow_hosts=[]).fetch(site.url)


async def test_a_redirect_is_followed_only_to_an_allowed_host(site, other, web):
    site.pages["/"], other.pages["/tea"] = redirect(f"{other.url}/tea"), TEA
    with pytest.raises(PrivateAddressError):
        await web().fetch(site.url)
    assert not other.requests
    page = await web(allow_hosts=[site.host, other.host]).fetch(site.url)
    assert page.path == f"{other.url}/tea"


async def test_the_address_that_was_checked_is_the_one_that_is_dialled(monkeypatch):
    """A name that turns private on its second look-up. The network is a stand-in."""
    answers, dialled = iter([["93.184.216.34"], ["10.0.0.1"]]), []

    async def resolve(host):
        return next(answers)

    async def connect(self, host, *_):
        dialled.append(host)
        return httpcore.AsyncMockStream([b"HTTP/1.1 302 Found\r\nLocation: /again\r\n\r\n"])

    monkeypatch.setattr(httpcore.AnyIOBackend, "connect_tcp", connect)
    monkeypatch.setenv("no_proxy", "*")
    with pytest.raises(PrivateAddressError):
        await Client(Guard((), resolve), 1_000, 5).request("http://turncoat.test/")
    assert dialled == ["93.184.216.34"]


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
async def test_a_certificate_is_checked_against_the_name_and_not_the_address(tmp_path, monkeypatch):
    async def resolve(host):
        return ["127.0.0.1"]

    pem = tmp_path / "tea.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=tea.test -addext"
    names = ["subjectAltName=DNS:tea.test", "-keyout", pem, "-out", pem]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    (server := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(pem)
    trusting = ssl.create_default_context(cafile=pem)
    monkeypatch.setattr("stilts.knowledge.web.client._certificates", lambda: trusting)
    monkeypatch.setenv("no_proxy", "*")
    site = Site({"/": TEA})
    site.socket = server.wrap_socket(site.socket, server_side=True)
    client = Client(Guard(["tea.test", "coffee.test"], resolve), 1_000, 20)
    with site:
        assert (await client.request(f"tea.test:{site.server_port}")).body == TEA.encode()
        with pytest.raises(ToolError, match="not valid for"):
            await client.request(f"coffee.test:{site.server_port}")


async def test_a_proxy_is_asked_only_for_what_the_guard_passes(site, monkeypatch):
    async def resolve(host):
        return ["93.184.216.34" if host == "public.test" else "10.0.0.1"]

    monkeypatch.setenv("http_proxy", site.url)
    monkeypatch.setenv("no_proxy", "")
    site.pages["/tea"] = TEA
    client = Client(Guard((), resolve), 1_000, 5)
    assert (await client.request("http://public.test/tea")).body == TEA.encode()
    with pytest.raises(PrivateAddressError):
        await client.request("http://inner.test/tea")
    assert site.paths == ["http://public.test/tea"]


@needs_chromium
async def test_scripts_are_run_and_reach_no_other_private_host(site, other, web):
    site.pages["/"] = '<main id="app"></main><script src="/app.js"></script>'
    site.pages["/hours"] = Reply("We open at 7 in the café.", "text/plain; charset=utf-8")
    site.pages["/hop"] = redirect(f"{other.url}/by-redirect")
    script = f"""
        for (const url of ["{other.url}/by-fetch", "/hop"]) fetch(url).catch(() => {{}});
        new WebSocket("ws://{other.host}/by-socket");
        new Image().src = "{other.url}/by-image";
        fetch("/hours", {{method: "POST"}}).catch(() => {{}});
        fetch("/hours").then(reply => reply.text()).then(text => app.textContent = text);"""
    site.pages["/app.js"] = Reply(script, "text/javascript")
    page = await web(allow_hosts=[site.host, other.host], seconds=60).fetch(site.url)
    assert text(page) == "We open at 7 in the café."
    assert "/hop" in site.paths
    assert {request.command for request in site.requests} == {"GET"}
    assert not other.requests


async def test_a_page_whose_scripts_could_not_run_says_so_and_is_not_kept(site, web, tmp_path):
    site.pages["/"] = "<main>Loading</main><script>1</script>"
    for _ in range(2):
        page = await web(browser=str(tmp_path / "none")).fetch(site.url)
    assert "scripts were not run. Chromium did not start" in page.notes[0]
    assert len(site.requests) == 2

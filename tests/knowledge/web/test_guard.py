"""The guard's decisions. Nothing here opens a connection, or asks a real resolver."""

from ipaddress import IPv6Address, ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.core.errors import ToolError
from stilts.knowledge.web.client import host_of, parse_url
from stilts.knowledge.web.found import urls_in
from stilts.knowledge.web.guard import Guard, PrivateAddressError, is_public

PUBLIC = "93.184.216.34"


def guard(*addresses, listed=()):
    async def resolve(host):
        return list(addresses)

    return Guard(listed, resolve)


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.9", "192.168.1.1", "169.254.1.1"),
        *("100.64.0.1", "224.0.0.1", "255.255.255.255", "::1", "::", "fe80::1", "fd00::1"),
        *("fec0::1", "ff02::1", "::10.0.0.1", "fe80::1%eth0"),
    ],
)
async def test_a_private_address_is_refused_with_the_way_to_allow_it(address):
    with pytest.raises(PrivateAddressError, match=r'"wiki.test:80" to web.allow_hosts'):
        await guard(address).addresses("wiki.test", 80)


@given(st.ip_addresses(v=4))
def test_an_ipv6_address_is_as_public_as_the_ipv4_one_that_it_carries(address):
    six_to_four = IPv6Address(0x2002 << 112 | int(address) << 80)
    for carrier in (
        ip_address(f"::ffff:{address}"),
        ip_address(f"64:ff9b::{address}"),
        six_to_four,
    ):
        assert is_public(carrier) == is_public(address)


async def test_one_private_address_among_public_ones_is_enough_to_refuse():
    assert await guard(PUBLIC, "2606:4700::1").addresses("a.test", 80) == [PUBLIC, "2606:4700::1"]
    with pytest.raises(PrivateAddressError):
        await guard(PUBLIC, "10.0.0.1").addresses("a.test", 80)


@pytest.mark.parametrize(
    ("entry", "host", "is_listed"),
    [
        ("Wiki.Test", "wiki.test.", True),
        (" wiki.test:8080", "wiki.test", True),
        ("http://wiki.test:8080/docs", "wiki.test", True),
        ("[::1]:8080", "::1", True),
        ("::1", "::1", True),
        ("wiki.test:81", "wiki.test", False),
        ("wiki.test", "wiki.test.evil.test", False),
        ("wiki.test", "sub.wiki.test", False),
    ],
)
def test_a_host_is_listed_however_it_is_typed_and_no_other_with_it(entry, host, is_listed):
    assert Guard([entry]).lists(host, 8080) == is_listed


@pytest.mark.parametrize(
    "url",
    [
        "",
        "file:///tmp/a",
        "file:/a",
        "ftp://a.test",
        "http://",
        "http://me:pw@a.test",
        "http://a.test:99999",
    ],
)
def test_only_plain_http_addresses_are_taken(url):
    with pytest.raises(ToolError):
        parse_url(url)


@given(st.text(max_size=30), st.sampled_from(["", "http://", "http://xn--", "http://["]))
def test_any_text_is_an_address_or_a_clear_refusal(text, start):
    try:
        url = parse_url(start + text)
    except ToolError:
        return
    assert url.scheme in ("http", "https")
    assert host_of(url).isascii()


def test_an_address_is_found_without_the_punctuation_around_it():
    text = "See (https://a.test/x), <http://b.test/Go_(game)> and [this](https://c.test/?q=1)."
    assert urls_in(text) == ["https://a.test/x", "http://b.test/Go_(game)", "https://c.test/?q=1"]

"""The URLs and addresses in code, resources and text files, and their hosts."""

import re
from collections import defaultdict

from apkscan.model.records import Host, Url
from apkscan.reading.contents import texts
from apkscan.reading.contents.encodings import decoded_urls
from apkscan.reading.contents.urls import Address, addresses_in
from apkscan.reading.limits import MIB, Budget, Limit
from apkscan.reading.package import Package

URL_BYTES = Limit(32 * MIB, "bytes of URLs")
# Other text is for people, or is a certificate. So are the credits and manuals among these.
_READ_BY_CODE = re.compile(
    r"(?:^|/|: )assets/|\.(?:[cm]?js|(?:js)?bundle|json5?|html?|css|xml|properties|ya?ml|toml|ini"
    r"|conf|cfg|txt|dll|blob|so)\Z|env[^/]*\Z",
    re.IGNORECASE,
)
_FOR_PEOPLE = re.compile(
    r"(?:licen[cs]e|notice|copying|copyright|readme|changelog|authors)[^/]{0,64}\Z"
    r"(?<!\.js)(?<!\.[cm]js)(?<!\.dll)"
    r"|(?:\.md|\.pem|\.cer|\.crt|/package\.html|/overview\.html)\Z|META-INF/maven/"
    r"|(?:dist|egg)-info/",
    re.IGNORECASE,
)


def hosts(package: Package) -> tuple[Host, ...]:
    found_in, in_cleartext = defaultdict[str, set[str]](set), set()
    for address, places in package.once(_places).items():
        found_in[address.host].update(name for name, _ in places)
        if address.is_cleartext:
            in_cleartext.add(address.host)
    return tuple(
        Host(host, host in in_cleartext, tuple(sorted(found_in[host]))) for host in sorted(found_in)
    )


def urls(package: Package) -> tuple[Url, ...]:
    return tuple(
        Url(text, host, tuple(sorted({name for name, _ in places})), all(e for _, e in places))
        for (host, text, _), places in sorted(package.once(_places).items())
    )


def _places(package: Package) -> dict[Address, set[tuple[str, bool]]]:
    """The entries that hold each address, and whether in base64."""
    places, budget = defaultdict[Address, set[tuple[str, bool]]](set), Budget()
    for name, text, is_source in texts.excerpts(package):
        if is_source and (_FOR_PEOPLE.search(name) or not _READ_BY_CODE.search(name)):
            continue
        for is_encoded, searched in ((False, text), (True, decoded_urls(text))):
            for address in addresses_in(searched, name if is_source and not is_encoded else None):
                budget.spend(URL_BYTES, len(address.text))
                places[address].add((name, is_encoded))
    return places

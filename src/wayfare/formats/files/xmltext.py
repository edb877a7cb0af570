"""XML in bounded memory, as devices and editors leave it: unclosed, joined end to end, or damaged in places."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from wayfare.core.errors import InputError
from wayfare.formats.files import limits
from wayfare.formats.files.streams import Source

Element = Any
_BLOCK = 256 << 10
_MOST_LOST = 50_000
# Inside this, documents may follow one another, and stray end tags do not end the parse.
_WRAPPER = b'<w xmlns:gx="gx">' + b"<w>" * 20
_CONTROLS = bytes(set(range(32)) - {9, 10, 13})


@lru_cache(maxsize=256)
def local_name(tag: object) -> str:
    return str(tag).rpartition("}")[2].rpartition(":")[2]


def records(source: Source, root: str, *wanted: str) -> Iterator[tuple[str, Element | None]]:
    """Whole elements with these names, in any namespace, each after its name; then None for each that damage has cost.

    Only those of the first name are counted as lost.
    """
    from lxml import etree

    opening = re.compile(rf"<(?:\w++:)?{wanted[0]}[\s>/]")
    parser = etree.XMLPullParser(
        ["end"],
        tag=[f"{{*}}{tag}" for tag in ("top", *wanted)],
        recover=True,
        remove_blank_text=True,
        collect_ids=False,
    )
    parser.feed(_WRAPPER + b"<top/>")
    top, lost = next(parser.read_events())[1].getparent(), 0
    with source.text() as file:
        block = file.read(_BLOCK)
        if "<!ENTITY" in block:
            raise InputError(f"{source.name} declares XML entities, which logs have no use for.")
        if not (start := re.search(rf"<(\w+:)?{root}[\s>/]", block)):
            raise InputError(f"{source.name} has no <{root}> element.")
        block, is_last, last, unfinished = block[start.start() :], False, top, 0
        while not is_last:
            block += file.readline(200)
            lost += len(opening.findall(re.sub(r"(?s)<!--.*?(-->|\Z)", "", block) if "!" in block else block))
            is_last = not block
            parser.feed(block.encode().translate(None, _CONTROLS) or b"<top/><top/>")
            if is_last:  # what is still open ends after that mark
                parser.close()
            faults = parser.feed_error_log.filter_from_fatals()
            if faults.filter_types(etree.ErrorTypes.ERR_RESOURCE_LIMIT) or lost > _MOST_LOST:
                raise InputError(f"{source.name} is beyond the limits on nesting, length or damage.")
            is_faulty = bool(faults)
            for _, element in parser.read_events():
                if (name := local_name(element.tag)) == "top":
                    break
                if not (is_faulty and element.find(f".//{{*}}{wanted[0]}") is not None):  # or it has lost its end
                    lost -= name == wanted[0]
                    yield name, element
            node = top
            while len(node) and local_name(node.tag) not in wanted:  # only a last child can still be open
                del node[:-1]
                node = node[-1]
            unfinished = unfinished + len(block) if node is last and len(node) else 0
            limits.check_length(source.name, unfinished * (root != "kml"))  # there a whole track is one record
            block, last = file.read(_BLOCK), node
    yield from [(wanted[0], None)] * lost

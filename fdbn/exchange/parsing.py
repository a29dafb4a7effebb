"""A network file's bytes as text, as the words of BIF and NET, or as an XML tree."""

import re
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from fdbn.errors import InputError
from fdbn.reading.tables.delimited import detect_encoding

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'


def decoded(content: bytes) -> str:
    """UTF-8 if it is that, or else the encoding that the file declares or seems to have."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        declared = re.match(rb"<\?xml[^>]*encoding=.(?!utf-8)([\w-]+)", content, re.I)
    # The format's own English words would drown out the few that tell. UTF-16 must stay whole.
    words = dict.fromkeys(re.findall(rb'[^\s"<>{}(),;]+', content))
    telling = content if b"\0" in content else b" ".join(w for w in words if not w.isascii())
    try:
        return content.decode(declared[1].decode() if declared else detect_encoding(telling) or "")
    except (UnicodeError, LookupError):
        raise InputError("It is not text in a known encoding. Save it as UTF-8.") from None


class Source:
    """A file's `text` without comments, and with each quoted string replaced by its number."""

    def __init__(self, content: bytes, comments: str) -> None:
        text = decoded(content)
        self.strings: list[str] = []
        self.text = re.sub(rf'"((?:[^"\\]|\\.)*+)"|{comments}', self._mask, text, flags=re.S)

    def _mask(self, match: re.Match[str]) -> str:
        if match[1] is None:
            return " "
        self.strings.append(re.sub(r'\\(["\\])', r"\1", match[1]))
        return f' "{len(self.strings) - 1}" '

    def words(self, text: str) -> list[str]:
        """Names that commas separate or, without any, spaces. An interval keeps its comma."""
        name = r"(?:[\[(][^][()]*[])]|[^,])+" if "," in text else r"\S+"
        return [self.word(part.strip()) for part in re.findall(name, text) if part.strip()]

    def word(self, text: str) -> str:
        return self.strings[int(text[1:-1])] if re.fullmatch(r'"\d+"', text) else text

    def family(self, header: str) -> list[str]:
        """A node and then its parents."""
        return [self.word(word) for word in re.findall(r"[^\s,|]+", header)] or ["a nameless node"]


def xml_tree(content: bytes) -> Element:
    def refuse(name: str, *_: object) -> None:
        raise InputError(f"It declares the XML entity {name!r}, which is not expanded. Remove it.")

    # Expat fetches nothing unless it is given a handler that does.
    parser, tree = expat.ParserCreate(), TreeBuilder()
    parser.EntityDeclHandler = refuse
    parser.StartElementHandler, parser.EndElementHandler = tree.start, tree.end
    parser.CharacterDataHandler = tree.data
    try:
        parser.Parse(decoded(content), True)
    except InputError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise InputError(f"It cannot be read as XML ({error}). Save the network again.") from None
    return tree.close()


def child_texts(element: Element, tag: str) -> list[str]:
    return [(child.text or "").strip() for child in element.findall(tag)]


def child_text(element: Element, tag: str) -> str:
    return element.findtext(tag, "").strip()

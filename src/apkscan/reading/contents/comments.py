"""Tells whether a place in a script, a page or a file of settings lies in a comment."""

import re

from apkscan.reading.contents.anchors import BEFORE

# Steps over the line's string literals, and over the slashes of any URL.
_LINE_COMMENT = re.compile(
    rb"""\s*\*[ ]
    | (?: [^"'`/\\] | \\. | (?<=:)// | /(?!/) | (["'`])(?:\\.|(?!\1).)*+\1 )*+ //""",
    re.VERBOSE,
)
# Not the `*/*` and `image/*` of a media type, the `/**/` of a file pattern, or one in a string.
_BLOCK_START = re.compile(rb"""(?<![\w*"'/])/\*(?=[\s*!])[^"'`\n]*+(?:\n|\Z)""")
_MARKUP_START = re.compile(rb"""<!--[^"'`\n]*+(?:\n|\Z)|^[ \t]*+<!--""", re.MULTILINE)
# In these, `#` starts a private field or a selector.
_WITHOUT_HASH_COMMENTS = (".js", ".mjs", ".cjs", "bundle", ".css", ".html", ".htm")


def ends_in_comment(before: bytes, file_name: str) -> bool:
    """`before` leads up to the place. A longer line than it is minified, and has no `//`."""
    _, has_start, line = before.rpartition(b"\n")
    has_hash = line.lstrip().startswith(b"#") and not file_name.endswith(_WITHOUT_HASH_COMMENTS)
    return bool(
        ((has_start or len(before) < BEFORE) and (has_hash or _LINE_COMMENT.match(line)))
        or _BLOCK_START.search(before.rpartition(b"*/")[2])
        or _MARKUP_START.search(before.rpartition(b"-->")[2])
    )

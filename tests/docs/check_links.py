"""Fails unless every relative link of the pages resolves, and the first page links to the rest."""

import re
import sys
from pathlib import Path


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    titles = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", text):
        yield (page.parent / path if path else page).resolve(), anchor


def problems(index, *others):
    for page in index, *others:
        for target, anchor in links(page):
            if not target.exists() or (anchor and anchor not in anchors(target)):
                yield f"{page} links to {target.name}#{anchor}, which is not there"
    listed = {target for target, _ in links(index)}
    yield from (f"{index} does not list {page}" for page in others if page.resolve() not in listed)


sys.exit("\n".join(problems(*map(Path, sys.argv[1:]))) or 0)

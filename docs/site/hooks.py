"""Lets MkDocs build pages whose links are written for reading in the repository.

The README becomes the home page. Any other file or folder outside docs/ that a page links to is
shown under repository/. A warning from here fails the build.
"""

import logging
import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.nav import Navigation
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[2]
DOCS, README = ROOT / "docs", ROOT / "README.md"
PICTURES = {".jpg", ".png", ".svg"}
FENCE = r"^ *(?P<fence>`{3,})[^`\n]*\n(?s:.*?)^ *(?P=fence)$"
# Code is matched too, so that nothing in it is taken for a link.
CODE_OR_LINK = re.compile(rf"{FENCE}|`[^`]+`|(?<=\]\()(?!\w+:)(?P<path>[^)#\s]+)", re.MULTILINE)
REMOTE = re.compile(r"<(?!a )\w+ [^>]*\b(?:src|href)=[\"']?((?:https?:)?//[^\"' >]+)")

log = logging.getLogger("mkdocs.hooks")


def address(path: Path) -> str:
    """Where a file or folder of the repository is among the site's sources."""
    if path == README:
        return "index.md"
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    name = path.relative_to(ROOT).as_posix()
    name = re.sub(r"(^|/)\.", r"\1dot-", name)  # Web servers often hide names with a leading dot.
    return f"repository/{name}" + ("" if path.suffix in {".md", *PICTURES} else ".md")


def as_markdown(path: Path) -> str:
    if path.suffix == ".md":
        return path.read_text("utf-8")
    heading = f"---\nsearch:\n  exclude: true\n---\n# {path.relative_to(ROOT)}\n\n"
    if path.is_dir():
        names = sorted(entry.name for entry in path.iterdir() if entry.name != "__pycache__")
        return heading + "".join(f"- [{name}]({path.name}/{name})\n" for name in names)
    language = {"CMakeLists.txt": "cmake"}.get(path.name, path.suffix[1:] or "text")
    return f"{heading}``````{language}\n{path.read_text('utf-8')}\n``````\n"


def relink(path: Path) -> tuple[str, set[Path]]:
    """A page's text with the site's addresses in its links, and what those links lead to."""
    targets = set()

    def replace(match: re.Match[str]) -> str:
        if not match["path"]:
            return match[0]
        target = Path(os.path.normpath(path.parent / match["path"]))
        if not (target.exists() and target.is_relative_to(ROOT)):
            log.warning(f"{path.relative_to(ROOT)} links to {match['path']}, which is not there")
            return match[0]
        targets.add(target)
        return os.path.relpath(address(target), Path(address(path)).parent)

    return CODE_OR_LINK.sub(replace, as_markdown(path)), targets


def on_files(files: Files, config: MkDocsConfig) -> Files:
    seen = {README, *DOCS.glob("*.md")}
    waiting = sorted(seen)
    while waiting:
        path = waiting.pop()
        file = files.get_file_from_path(address(path))
        if file is None:
            file = File.generated(
                config, address(path), abs_src_path=str(path), inclusion=InclusionLevel.NOT_IN_NAV
            )
            files.append(file)
        if file.is_documentation_page():
            file.content_string, targets = relink(path)
            waiting += sorted(targets - seen)
            seen |= targets
    return files


def on_nav(nav: Navigation, config: MkDocsConfig, files: Files) -> None:
    in_nav = {page.file.src_uri for page in nav.pages}
    in_readme = relink(README)[1]
    for path in sorted(DOCS.glob("*.md")):
        if path.name not in in_nav:
            log.warning(f"docs/{path.name} is not listed: add it under nav in mkdocs.yml")
        if path not in in_readme:
            log.warning(f"docs/{path.name} is not listed: add it to the table in README.md")


def on_page_content(html: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    # In the repository a table needs \| for a bar, even in code. MkDocs would show the backslash.
    return re.sub(r"(?s)<table>.*?</table>", lambda table: table[0].replace("\\|", "|"), html)


def on_post_page(output: str, page: Page, config: MkDocsConfig) -> None:
    for url in REMOTE.findall(output):
        log.warning(f"{page.file.src_uri} loads {url}, but the site may not use another host")

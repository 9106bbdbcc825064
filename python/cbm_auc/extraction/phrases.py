"""Reads a list of concepts in plain words."""

from pathlib import Path

from . import Refusal


def read(path: Path, prompt: str | None) -> dict[str, str]:
    """Each concept's name, and the sentence that stands for it."""
    prompt = prompt or "{}"
    if "{}" not in prompt:
        raise Refusal("--prompt needs {} where the phrase goes")
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise Refusal(f"{path} is not UTF-8: save it as that") from error
    sentences: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        # A spreadsheet quotes a cell that has a comma, and pads its rows with separators.
        line = " ".join(line.split()).rstrip(",; ").strip('"')
        if not line:
            continue
        name, equals, phrase = (part.strip() for part in line.partition("="))
        if equals and not (name and phrase):
            raise Refusal(f"{path}, line {number}: write PHRASE, or NAME = PHRASE")
        if name.casefold() in map(str.casefold, sentences):
            raise Refusal(f"{path}, line {number}: {name!r} is listed twice")
        sentences[name] = prompt.replace("{}", phrase or name)
    if not sentences:
        raise Refusal(f"{path} has no phrases: write one on each line")
    return sentences

"""Reads splits and classes from the names of the folders that each image lies in."""

import re
from collections.abc import Iterable

from . import Refusal, some_of

Folders = tuple[str, ...]
"""Those of one image, from the outermost."""

SPLITS = ["train", "val", "test"]
SPLIT_WORDS = {
    "train": "train|training|trainval",
    "val": "val|valid|validate|validation|dev|devel|development",
    "test": "test|testing|holdout|heldout",
}
LABELS = ["folders", "train", "none"]


def words_of(folder: str) -> dict[str, str | None]:
    """The words of a name such as seg_train, val2017 or TestSet, and the split that each means."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", folder).lower()
    words: dict[str, str | None] = dict.fromkeys(re.findall(r"[^\W\d_]+", spaced))
    for word in words:
        for split, pattern in SPLIT_WORDS.items():
            if re.fullmatch(f"({pattern})(set|data|images)?", word):
                words[word] = split
    return words


def split_named(folder: str) -> str | None:
    splits = set(words_of(folder).values()) - {None}
    return splits.pop() if len(splits) == 1 else None


def names_at(level: int, places: Iterable[Folders]) -> list[str]:
    return sorted({place[level] for place in places if len(place) > level})


def parse_splits(flag: str) -> dict[str, str]:
    pairs = [pair.rpartition("=") for pair in flag.split(",")]
    if not all(folder and split in SPLITS for folder, _, split in pairs):
        raise Refusal(
            "for images, --split is `none`, or FOLDER=train,FOLDER=val,FOLDER=test"
        )
    return {folder.strip().rstrip("/"): split for folder, _, split in pairs}


def split_level(places: set[Folders], given: dict[str, str]) -> int | None:
    """How deep the splits' folders lie, if there are any."""
    levels = [names_at(level, places) for level in range(max(map(len, places)))]
    if given:
        for level, names in enumerate(levels):
            if given.keys() <= set(names):
                return level
        raise Refusal(
            f"--split names folders that are not side by side with images in them: {some_of(list(given))}"
        )
    kinds = [len(set(map(split_named, names)) - {None}) for names in levels]
    if not any(kinds):
        return None
    level = kinds.index(max(kinds))
    if kinds[level] > 1:
        return level
    # One such word may be a class's, as `train` is among vehicles. A split would hold the classes.
    is_outermost = all(len(names) == 1 for names in levels[:level])
    named = [
        place for place in places if len(place) > level and split_named(place[level])
    ]
    holds_folders = any(len(place) > level + 1 for place in named)
    return (
        level if is_outermost and (holds_folders or len(levels[level]) == 1) else None
    )


def splits_of(
    places: set[Folders], flag: str | None
) -> dict[Folders, tuple[str | None, Folders]]:
    """Each place's split, and its folders less the split's."""
    given = parse_splits(flag) if flag and flag != "none" else {}
    level = None if flag == "none" else split_level(places, given)
    if level is None:
        return {place: (None, place) for place in places}
    if strays := sorted(place for place in places if len(place) <= level):
        raise Refusal(
            f"the images directly in {'/'.join(strays[0]) or 'the top folder'} are in no split's "
            "folder: move them into one, or away, or add --split none"
        )
    names = names_at(level, places)
    splits = {name: given.get(name) or split_named(name) for name in names}
    doubtful = [name for name in names if not splits[name]]
    if not given and not doubtful:
        # Two folders of one split may be classes, and so may bullet_train beside test_tube.
        doubtful = [
            name for name in names if list(splits.values()).count(splits[name]) > 1
        ]
        others = {
            tuple(word for word, split in words_of(name).items() if not split)
            for name in names
        }
        if len(others) > 1 and all(len(place) == level + 1 for place in places):
            doubtful = names
    if doubtful:
        example = ",".join(f"{name}={splits[name] or 'test'}" for name in doubtful[:3])
        raise Refusal(
            f"the folders {some_of(names)} could be splits or classes. If splits, say which, "
            f"as in --split {example}. If classes, add --split none"
        )
    return {
        place: (splits[place[level]], place[:level] + place[level + 1 :])
        for place in places
    }


def class_level(places: set[Folders], classes: set[str]) -> int:
    """Passes the folders that only wrap the others, such as `images` or an archive's own."""
    level = 0
    while (
        len(names := names_at(level, places)) == 1
        and names[0].casefold() not in classes
        and all(len(place) > level + 1 for place in places)
    ):
        level += 1
    return level


def classes_of(
    groups: dict[str, set[Folders]], flag: str | None
) -> dict[tuple[str, Folders], str | None]:
    """The class of each place in each group. A group is a split's folder, and the first one trains."""
    if flag not in (None, *LABELS):
        raise Refusal(f"for images, --labels is one of {', '.join(LABELS)}")
    if flag == "none":
        return {}
    # A folder that is alone, as in val/images, tells no images apart, unless it has a class's name.
    rivals = [
        names_at(class_level(places, set()), places) for places in groups.values()
    ]
    known = {name.casefold() for names in rivals if len(names) > 1 for name in names}
    found: dict[tuple[str, Folders], str | None] = {}
    trained: list[str] = []
    for group, places in groups.items():
        level = class_level(places, known)
        names = names_at(level, places)
        if not names:
            continue
        if any(len(place) == level for place in places):
            raise Refusal(
                f"{group or 'the top folder'} has images that are in no class's folder, beside "
                f"{some_of(names)}: move them into one, or away, or add --labels none"
            )
        if len(names) == 1 and names[0].casefold() not in known and flag != "folders":
            continue
        trained = trained or names
        spelling = {name.casefold(): name for name in trained}
        matches = {
            name: name if name in trained else spelling.get(name.casefold())
            for name in names
        }
        if not flag and not any(matches.values()):
            raise Refusal(
                f"none of the folders in {group} ({some_of(names)}) is among the classes "
                f"({some_of(trained)}). If they are classes too, add --labels folders. If their "
                "images have no labels, add --labels train"
            )
        for place in places:
            name = place[level]
            found[group, place] = matches[name] or (None if flag == "train" else name)
    return found


def read(
    places: list[Folders], split: str | None, labels: str | None
) -> tuple[list[str | None], list[str | None]]:
    """The split and the class of each image. `split` and `labels` are the flags."""
    splits = splits_of(set(places), split)
    groups: dict[str, set[Folders]] = {name: set() for name in ["", *SPLITS]}
    for name, rest in splits.values():
        groups[name or ""].add(rest)
    classes = classes_of(groups, labels)
    rows = [splits[place] for place in places]
    return [name for name, _ in rows], [
        classes.get((name or "", rest)) for name, rest in rows
    ]

"""Runs a frozen model over a folder of images or a column of texts, and writes a feature file."""

import argparse
import math
import sys
from pathlib import Path

from . import Refusal, phrases
from .table import Table, is_table

IMAGE_BACKBONE = "timm/resnet50.a1_in1k"
TEXT_BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"
LABELLER = "google/siglip-base-patch16-224"
IMAGE_FLAGS = [
    "weights",
    "resize",
    "crop",
    "range",
    "pool",
    "maps",
    "phrases",
    "prompt",
    "labeller",
]
COLUMN_FLAGS = {
    "labels": "each text's class, grade or score, or several columns of yes-or-no targets. For images: `folders` if every class folder counts, `train` if only the training classes do, or `none`",
    "concepts": "the concept labels or ratings, as a,b or a..z",
    "groups": "what rows that belong together share, such as an author",
    "split": "train, val or test. For images: FOLDER=train,FOLDER=val,FOLDER=test, or `none` if no folder is a split",
    "ids": "each row's id",
}
TEXT_FLAGS = ["concepts", "groups", "ids"]

EPILOG = """\
SOURCE is one of:
  a folder for each class                 SOURCE/CLASS/*.jpg
  the same, under a folder for each split SOURCE/{train,val,test}/CLASS/*.jpg
  CUB-200-2011, with its 112 concepts     SOURCE/images.txt
  images without labels                   SOURCE/*.jpg
  a column of a CSV or Parquet table      FILE:COLUMN

examples:
  %(prog)s photos -o photos.bin
  %(prog)s photos -o photos.bin --phrases phrases.txt
  %(prog)s CUB_200_2011 -o cub.bin --resize 304 --crop 288 --maps
  %(prog)s photos -o dino.bin --backbone facebook/dinov2-small
  %(prog)s reviews.csv:text --labels stars --concepts food,service -o reviews.bin
  %(prog)s essays.csv:text --labels mark --task regression --concepts syntax..grammar -o essays.bin
"""


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def value_range(text: str) -> tuple[float, float]:
    low, high = map(float, text.split(","))
    if not -math.inf < low < high < math.inf:
        raise argparse.ArgumentTypeError("LOW must be a number below HIGH")
    return low, high


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "source",
        metavar="SOURCE",
        type=Path,
        help="a folder of images, or FILE:COLUMN of texts",
    )
    add("-o", "--out", type=Path, required=True, help="the feature file to write")
    add(
        "--backbone",
        help="for images: a timm or Hugging Face name, a folder that holds such a model, or a "
        f"torchvision Faster R-CNN such as fasterrcnn_resnet50_fpn (default: {IMAGE_BACKBONE}). "
        f"For texts: a sentence encoder's name or folder (default: {TEXT_BACKBONE})",
    )
    add("--dtype", choices=["f16", "f32"], default="f16", help="default: %(default)s")
    add("--device", help="cpu, cuda, cuda:N or mps (default: a GPU if there is one)")
    add("--batch-size", type=positive, default=32, help="default: %(default)s")

    add = parser.add_argument_group("images").add_argument
    add(
        "--weights",
        metavar="FILE[:KEY]",
        help="a state dict for a timm or Faster R-CNN backbone, in place of the "
        "published weights; `random` for none",
    )
    add("--resize", type=positive, help="the shorter side (default: the backbone's)")
    add("--crop", type=positive, help="the centred square (default: the backbone's)")
    add(
        "--range",
        metavar="LOW,HIGH",
        type=value_range,
        help="the values that are black and white in 16-bit, 32-bit and float images (default: each image's own)",
    )
    add(
        "--pool",
        choices=["own", "mean"],
        help="the backbone's own pooling (default), or the mean over positions",
    )
    add("--maps", action="store_true", help="keep the spatial features, for saliency")

    add = parser.add_argument_group("concepts from words, for images").add_argument
    add(
        "--phrases",
        metavar="FILE",
        type=Path,
        help="a concept on each line: PHRASE, or NAME = PHRASE",
    )
    add(
        "--prompt",
        help="a sentence around each phrase, such as 'a photo of a bird with {}'",
    )
    add(
        "--labeller",
        metavar="MODEL",
        help=f"the image-text model that scores them (default: {LABELLER})",
    )

    about = "Each names columns of the texts' table, or FILE:KEY. Any other flag goes to `engine pack`."
    group = parser.add_argument_group("texts", about)
    for flag, meaning in COLUMN_FLAGS.items():
        group.add_argument(f"--{flag}", metavar="COLUMNS", help=meaning)
    return parser


# PyTorch takes seconds to import, which --help and a mistyped path need not wait for. So these two
# import each part only when they come to it.
def extract_images(args: argparse.Namespace) -> None:
    from . import layouts

    found = layouts.read(args.source, args.split, args.labels)
    listed = phrases.read(args.phrases, args.prompt) if args.phrases else {}

    from . import backbones, devices, images, labeller

    device = devices.choose_device(args.device)
    name = args.backbone or IMAGE_BACKBONE
    backbone = backbones.load(name, args.weights)
    scorer = None
    if listed:
        scorer = labeller.Labeller(args.labeller or LABELLER, listed, device)
    options = images.Options(
        args.resize,
        args.crop,
        args.range,
        args.pool == "mean",
        args.maps,
        args.dtype,
        device,
        args.batch_size,
    )
    held, width = images.write_features(found, backbone, scorer, options, args.out)
    print(f"Wrote {args.out}: {len(held.ids)} rows of {width} features")
    print(layouts.summary(held))
    if scorer:
        print(f"Its {len(listed)} concepts are model-labelled, by {scorer.name}.")


def extract_texts(args: argparse.Namespace, pack_flags: list[str]) -> None:
    columns = {
        flag: getattr(args, flag) for flag in COLUMN_FLAGS if getattr(args, flag)
    }
    table = Table(str(args.source), columns, pack_flags, args.out)

    from . import texts

    name = args.backbone or TEXT_BACKBONE
    features = texts.encode(table.texts, name, args.device, args.dtype, args.batch_size)
    table.write(features, {"backbone": name})


def main(argv: list[str] | None = None) -> int:
    parser = make_parser()
    args, others = parser.parse_known_args(argv)
    has_texts = is_table(str(args.source))
    if others and not has_texts and args.source.is_dir():
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    try:
        if not has_texts and not args.source.is_dir():
            raise Refusal(
                f"{args.source} is not a folder of images, nor FILE:COLUMN of a table"
            )
        for flag in IMAGE_FLAGS if has_texts else TEXT_FLAGS:
            if getattr(args, flag):
                advice = (
                    ""
                    if has_texts
                    else "; `engine pack` adds such columns to a feature file"
                )
                parser.error(
                    f"--{flag} is only for {'images' if has_texts else 'texts'}{advice}"
                )
        if (args.prompt or args.labeller) and not args.phrases:
            parser.error("--prompt and --labeller need --phrases")
        if not args.out.parent.is_dir() or args.out.is_dir():
            raise Refusal(
                f"cannot write {args.out}: name a file in a folder that exists"
            )
        if args.phrases and args.out.exists() and args.out.samefile(args.phrases):
            raise Refusal(f"{args.out} is one of the inputs: choose another --out")
        if has_texts:
            extract_texts(args, others)
        else:
            extract_images(args)
    except ModuleNotFoundError as error:
        advice = "install the package with its extra, as in `pip install '.[extract]'` in a clone"
        print(f"error: this needs {error.name}: {advice}", file=sys.stderr)
        return 1
    except (Refusal, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

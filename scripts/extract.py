#!/usr/bin/env -S uv run --script
# /// script
# requires-python = ">=3.10"
# dependencies = [
#     "huggingface-hub",
#     "numpy",
#     "pillow>=10",
#     "safetensors>=0.8",
#     "timm>=1.0.16",
#     "torch>=2.7",
#     "torchvision",
#     "tqdm",
#     "transformers>=5",
# ]
# ///
"""Runs a frozen backbone over a folder of images, and writes a feature file for `engine`."""

import argparse
import sys
from pathlib import Path

from extraction import Refusal, layouts

EPILOG = """\
IMAGES is one of:
  a folder for each class                 IMAGES/CLASS/*.jpg
  the same, under a folder for each split IMAGES/{train,val,test}/CLASS/*.jpg
  CUB-200-2011, with its 112 concepts     IMAGES/images.txt
  images without labels                   IMAGES/*.jpg

examples:
  uv run scripts/extract.py photos -o photos.bin
  uv run scripts/extract.py CUB_200_2011 -o cub.bin --resize 304 --crop 288 --maps
  uv run scripts/extract.py photos -o dino.bin --backbone facebook/dinov2-small
"""


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def parse_arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("images", metavar="IMAGES", type=Path, help="the folder of images")
    add("-o", "--out", type=Path, required=True, help="the feature file to write")
    add(
        "--backbone",
        default="timm/resnet50.a1_in1k",
        help="a timm or Hugging Face name, a folder that holds such a model, or a "
        "torchvision Faster R-CNN such as fasterrcnn_resnet50_fpn (default: %(default)s)",
    )
    add(
        "--weights",
        metavar="FILE",
        help="a state dict for a timm or Faster R-CNN backbone, in place of the "
        "published weights; `random` for none",
    )
    add("--resize", type=positive, help="the shorter side (default: the backbone's)")
    add("--crop", type=positive, help="the centred square (default: the backbone's)")
    add(
        "--pool",
        choices=["own", "mean"],
        default="own",
        help="the backbone's own pooling (default), or the mean over positions",
    )
    add("--maps", action="store_true", help="keep the spatial features, for saliency")
    add("--dtype", choices=["f16", "f32"], default="f16", help="default: %(default)s")
    add("--device", help="cpu, cuda, cuda:N or mps (default: a GPU if there is one)")
    add("--batch-size", type=positive, default=32, help="default: %(default)s")
    return parser.parse_args(argv)


def extract(args: argparse.Namespace) -> None:
    if not args.out.parent.is_dir() or args.out.is_dir():
        raise Refusal(f"cannot write {args.out}: name a file in a folder that exists")
    images = layouts.read(args.images)

    # PyTorch takes seconds to import, which --help and a mistyped folder need not wait for.
    from extraction import backbones, run

    backbone = backbones.load(args.backbone, args.weights, args.resize, args.crop)
    options = run.Options(
        args.pool == "mean", args.maps, args.dtype, args.device, args.batch_size
    )
    rows, width = run.write_features(images, backbone, options, args.out)
    print(f"Wrote {args.out}: {rows} rows of {width} features")


def main(argv: list[str] | None = None) -> int:
    try:
        extract(parse_arguments(argv))
    except (Refusal, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

//! `engine explain`.

use super::inputs::Inputs;
use super::output::{note, print_json, warn};
use super::reasons::print_explanation;
use crate::data::lookup::find;
use crate::explain::{self, Explanation, MAPS_NEEDED, Mapper, Photos, Question};
use crate::inference::{Applied, Purpose};
use crate::writing::atomic;
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

const PICTURE_SIDE: u32 = 448;

/// Show why a row gets its prediction, and try corrections
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true), after_help = "Examples:
  engine explain runs/birds-1 --features birds.bin --row 7
  engine explain runs/birds-1 --features birds.bin --id wren/12.jpg --versus sparrow
  engine explain runs/birds-1 --features birds.bin --row 7 --set wing::blue=1 --set bill=hooked
  engine explain runs/birds-1 --features birds.bin --row 7 --images photos --saliency maps")]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// The row, from 0
    #[arg(long, group = "which", value_name = "N")]
    row: Option<usize>,
    /// The row with this id
    #[arg(long, group = "which")]
    id: Option<String>,
    /// The class or label to explain [default: the most likely]
    #[arg(long)]
    class: Option<String>,
    /// Explain the lead over this class
    #[arg(long, value_name = "CLASS")]
    versus: Option<String>,
    /// Correct what the model read of a concept: 0 is off and 1 is on, or a rating; or of a group: food=positive. May be repeated
    #[arg(long, value_name = "NAME=VALUE", allow_hyphen_values = true, value_parser = explain::name_and_value)]
    set: Vec<(String, String)>,
    /// As --set, but for a row that would itself be different, so the unsupervised concepts move too
    #[arg(long, value_name = "NAME=VALUE", allow_hyphen_values = true, value_parser = explain::name_and_value)]
    what_if: Vec<(String, String)>,
    /// How many concepts and columns to show; --json gives all
    #[arg(long, value_name = "N", default_value = "12")]
    top: usize,
    /// Draw each shown concept's map over the photograph, into this folder
    #[arg(long, value_name = "DIR", requires = "images")]
    saliency: Option<PathBuf>,
    /// The folder that the file's ids are paths in
    #[arg(long, value_name = "DIR", requires = "saliency")]
    images: Option<PathBuf>,
    /// Print the explanation as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    args.inputs.apply(Purpose::OneRow, |applied| carry_out(&args, applied))
}

fn carry_out(args: &Args, applied: Applied) -> Result<()> {
    let Applied { model, file, .. } = applied;
    let row = match (&args.id, file.ids()) {
        (Some(id), Some(ids)) => find("row", id, ids)?,
        (Some(_), None) => anyhow::bail!("{} has no `ids`: use --row", file.path().display()),
        (None, _) => args.row.expect("one of the two is required"),
    };
    let (class, versus, corrections) = (args.class.clone(), args.versus.clone(), args.set.clone());
    let question = Question { row, class, versus, corrections, what_if: args.what_if.clone() };
    let explanation = Explanation::of(applied, &question, &mut warn)?;
    let terms = explanation.versus.as_ref().map_or(&explanation.terms, |versus| &versus.terms);
    let shown = terms.largest(args.top);
    if let Some((out, images)) = args.saliency.as_ref().zip(args.images.as_ref()) {
        draw(applied, row, &shown, images, out)?;
    }
    if args.json {
        return print_json(&explanation);
    }
    print_explanation(&explanation, &question, model, args.top)
}

fn draw(applied: Applied, row: usize, concepts: &[usize], images: &Path, out: &Path) -> Result<()> {
    let (model, file) = (applied.model, applied.file);
    let maps = Mapper::new(applied)?.context(MAPS_NEEDED)?.maps(row, concepts.iter().copied())?;
    let photos = Photos::new(images, file)?;
    if photos.crop.is_none() {
        warn(explain::CROP_UNKNOWN);
    }
    let photo = photos.load(row, PICTURE_SIDE)?;
    std::fs::create_dir_all(out).with_context(|| format!("cannot make {}", out.display()))?;
    for (&concept, map) in concepts.iter().zip(&maps) {
        let safe = |c: char| if c.is_alphanumeric() { c } else { '_' };
        let name: String = model.concept_name(concept).chars().take(50).map(safe).collect();
        let mut png = std::io::Cursor::new(Vec::new());
        explain::overlaid(&photo, map).write_to(&mut png, image::ImageFormat::Png)?;
        atomic::write(&out.join(format!("row{row}-{concept}-{name}.png")), png.into_inner())?;
    }
    note(format_args!("Drew {} maps in {}", concepts.len(), out.display()));
    Ok(())
}

//! `engine explain`.

use super::inputs::Inputs;
use super::output::{note, print, print_json, warn};
use crate::explain::{self, Explanation, MAPS_NEEDED, Mapper, Output, Photos, Question, Terms};
use crate::inference::{Applied, Purpose};
use crate::metrics::percent;
use crate::writing::atomic;
use crate::writing::table::Table;
use crate::writing::text::printable;
use anyhow::{Context, Result};
use console::style;
use std::path::{Path, PathBuf};

/// Characters on each side of a bar's axis.
const BAR: usize = 10;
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
    /// Correct a concept: 0 is off and 1 is on; or a group: food=positive. May be repeated
    #[arg(long, value_name = "NAME=VALUE", allow_hyphen_values = true, value_parser = explain::name_and_value)]
    set: Vec<(String, String)>,
    /// How many concepts to show; --json gives all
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
        (Some(id), Some(ids)) => explain::find("row", id, ids)?,
        (Some(_), None) => anyhow::bail!("{} has no `ids`: use --row", file.path().display()),
        (None, _) => args.row.expect("one of the two is required"),
    };
    let (class, versus, corrections) = (args.class.clone(), args.versus.clone(), args.set.clone());
    let explanation =
        Explanation::of(applied, &Question { row, class, versus, corrections }, &mut warn)?;
    let terms = explanation.versus.as_ref().map_or(&explanation.terms, |versus| &versus.terms);
    let shown = terms.largest(args.top);
    if let Some((out, images)) = args.saliency.as_ref().zip(args.images.as_ref()) {
        draw(applied, row, &shown, images, out)?;
    }
    if args.json {
        return print_json(&explanation);
    }
    print_heading(&explanation)?;
    print(bars(terms, &shown, if explanation.versus.is_some() { "= lead" } else { "= logit" }))?;
    match terms.named_share.filter(|_| model.spec.named() > 0) {
        Some(share) => print(format_args!(
            "\nNamed concepts carry {} of this, by size.",
            percent(Some(share.into()))
        )),
        None => Ok(()),
    }
}

fn print_heading(explanation: &Explanation) -> Result<()> {
    let Explanation { row, id, text, truth, predicted, output, versus, before, .. } = explanation;
    let list = |names: &[String]| {
        if names.is_empty() { "none".into() } else { printable(&names.join(", ")) }
    };
    let likely = |output: &Output| {
        format!("{} ({})", printable(&output.class), percent(Some(output.confidence.into())))
    };
    let is_answer = |predicted: &[String], output: &Output| predicted == [output.class.as_str()];
    let verdict = |predicted: &[String], output: &Output| {
        if is_answer(predicted, output) { likely(output) } else { list(predicted) }
    };
    let id = id.as_ref().map(|id| format!(" ({})", printable(id))).unwrap_or_default();
    let truth =
        truth.as_ref().map(|truth| format!(", labelled {}", list(truth))).unwrap_or_default();
    print(format_args!("Row {row}{id}{truth}"))?;
    text.iter().try_for_each(|text| print(style(printable(text)).italic()))?;
    let now = style(verdict(predicted, output)).bold();
    match before {
        Some(before) => print(format_args!(
            "Predicted {}; after the correction, {now}",
            verdict(&before.predicted, &before.output)
        ))?,
        None => print(format_args!("Predicted {now}"))?,
    }
    match versus {
        Some(versus) => {
            print(format_args!("\nWhy {} and not {}:", likely(output), likely(&versus.output)))
        }
        None if !is_answer(predicted, output) => {
            print(format_args!("\nFor and against {}:", likely(output)))
        }
        None => print(""),
    }
}

fn bars(terms: &Terms, shown: &[usize], total_name: &str) -> String {
    let all = &terms.contributions;
    let mut lines: Vec<_> = (shown.iter().map(|&unit| &all[unit]))
        .map(|term| {
            let was = term.was.map(|was| format!("{was:.2} → ")).unwrap_or_default();
            let (value, relevance) =
                (format!("{was}{:.2}", term.value), format!("{:+.2}", term.relevance));
            ([term.concept.clone(), value, relevance], term.contribution)
        })
        .collect();
    let mut add =
        |name: String, amount: f32| lines.push(([name, String::new(), String::new()], amount));
    for (named, kind) in [(true, "named"), (false, "unsupervised")] {
        let rest =
            || (0..all.len()).filter(|unit| all[*unit].named == named && !shown.contains(unit));
        if rest().count() > 0 {
            add(
                format!("{} other {kind}", rest().count()),
                rest().map(|unit| all[unit].contribution).sum(),
            );
        }
    }
    terms.residual.iter().for_each(|&residual| add("residual (no concept)".into(), residual));
    let bias = terms.bias - terms.residual.unwrap_or(0.0);
    if bias != 0.0 {
        add("bias".into(), bias);
    }
    let amounts: Vec<f32> = lines.iter().map(|line| line.1).collect();
    lines.push(([total_name.into(), String::new(), String::new()], amounts.iter().sum()));

    let mut rows =
        vec![["concept", "value", "relevance", "contribution"].map(String::from).to_vec()];
    rows.extend(
        lines.into_iter().map(|(cells, amount)| [&cells[..], &[format!("{amount:+.3}")]].concat()),
    );
    let longest =
        amounts.iter().fold(f32::MIN_POSITIVE, |longest, amount| longest.max(amount.abs()));
    let bars = [String::new()]
        .into_iter()
        .chain(amounts.iter().map(|amount| bar(amount / longest)))
        .chain([String::new()]);
    let table = Table { rows, text_columns: 1 }.to_string();
    table.lines().zip(bars).map(|(line, bar)| line.to_owned() + &bar).collect::<Vec<_>>().join("\n")
}

/// `share` is from −1 to 1.
fn bar(share: f32) -> String {
    let blocks = "█".repeat((share.abs() * BAR as f32).round() as usize);
    match share < 0.0 {
        true => format!(" {}│", style(format!("{blocks:>BAR$}")).red()),
        false => format!(" {:BAR$}│{}", "", style(blocks).blue()),
    }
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

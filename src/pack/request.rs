//! What to pack: the flags, and the `[SPLIT=]FILE[:KEY]` that names each input.

use super::cells::{number, split_in_name, split_named};
use super::formats::sheet_in;
use crate::data::{Scale, Split};
use crate::task::TaskName;
use clap::ValueEnum;
use std::convert::Infallible;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

#[derive(clap::Args, Debug)]
pub struct Request {
    /// Rows × width: .npy, .npz, safetensors, .pt, Parquet, HDF5, CSV, TSV or .xlsx. A table may have words and blanks. One file, one for each split, or numbered shards
    #[arg(long, required = true, num_args = 1.., value_name = "FILE[:KEY]")]
    pub features: Vec<Input>,
    /// A class, a grade or a score for each row, or a 0/1 matrix; blank or NaN is unknown, and so is the class -1
    #[arg(long, num_args = 1.., value_name = "FILE[:KEY]")]
    pub labels: Vec<Input>,
    /// Rows × concepts: from 0 to 1, ratings, measures, words, or lists of tags; blank, NaN or -1 is unknown
    #[arg(long, num_args = 1.., value_name = "FILE[:KEY]")]
    pub concepts: Vec<Input>,
    /// Classes × concepts, in place of --concepts
    #[arg(long, value_name = "FILE[:KEY]", conflicts_with = "concepts")]
    pub class_concepts: Option<Input>,
    /// train, val or test (or 0, 1 or 2) for each row, or a list of each split's ids, groups or row numbers
    #[arg(long, num_args = 1.., value_name = "FILE[:KEY]")]
    pub split: Vec<Input>,
    /// The id of each row of the features, by which other files are joined
    #[arg(long, num_args = 1.., value_name = "FILE[:KEY]")]
    pub ids: Vec<Input>,
    /// The patient, slide or review that each row belongs to. No split is made through a group
    #[arg(long, num_args = 1.., value_name = "FILE[:KEY]")]
    pub groups: Vec<Input>,
    /// A text to show for each row
    #[arg(long, num_args = 1.., value_name = "FILE[:KEY]")]
    pub texts: Vec<Input>,
    /// The names of the classes, in order
    #[arg(long, value_name = "FILE[:KEY]")]
    pub class_names: Option<Input>,
    /// The names of the concepts, in order
    #[arg(long, value_name = "FILE[:KEY]")]
    pub concept_names: Option<Input>,
    /// The feature file to write
    #[arg(short, long, value_name = "FILE")]
    pub out: PathBuf,

    /// How to match rows, where row numbers and the order of the rows disagree
    #[arg(long, value_name = "BY", ignore_case = true, help_heading = SETTLING)]
    pub join: Option<JoinBy>,
    /// What a first row of 0, 1, 2 is, in a table of small whole numbers
    #[arg(long, value_name = "KIND", ignore_case = true, help_heading = SETTLING)]
    pub first_row: Option<FirstRow>,
    /// The number of the first class
    #[arg(long, value_name = "N", allow_negative_numbers = true, help_heading = SETTLING)]
    pub first_label: Option<i32>,
    /// What the labels are. Of a matrix, `single` takes each row's largest value
    #[arg(long, default_value = "auto", ignore_case = true, help_heading = SETTLING)]
    pub task: TaskName,
    /// Columns of the features whose cells are categories, even those that look like numbers
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', help_heading = SETTLING)]
    pub words: Vec<String>,
    /// A cell that means unknown; among features, only a word can. Repeat the flag for several
    #[arg(long, value_name = "WORD", allow_negative_numbers = true, help_heading = SETTLING)]
    pub missing: Vec<String>,
    /// What an empty concept or target cell means
    #[arg(long, value_name = "MEANING", default_value = "unknown", ignore_case = true, help_heading = SETTLING)]
    pub blank: Meaning,
    /// What -1 means in concepts and targets, and in labels of only 1 and -1
    #[arg(long, value_name = "MEANING", ignore_case = true, help_heading = SETTLING)]
    pub minus_one: Option<Meaning>,
    /// The value of a concept that is certainly present, such as 100 for percentages
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..), help_heading = SETTLING)]
    pub concept_max: u16,
    /// Map each concept's range of scores, such as cosines, onto 0 to 1
    #[arg(long, conflicts_with = "concept_max", help_heading = SETTLING)]
    pub rescale_concepts: bool,
    /// The scale of the concepts that go beyond 0 to 1, such as 1,5
    #[arg(long, value_name = "LOW,HIGH", value_parser = scale, allow_hyphen_values = true, conflicts_with_all = ["concept_max", "rescale_concepts"], help_heading = SETTLING)]
    pub concept_scale: Option<Scale>,
    /// The splits that 0, 1… stand for, such as test,train
    #[arg(long, value_name = "SPLITS", value_delimiter = ',', ignore_case = true, help_heading = SETTLING)]
    pub split_codes: Vec<Split>,
    /// What the lists that --split gives hold
    #[arg(long, value_name = "KIND", ignore_case = true, help_heading = SETTLING)]
    pub split_lists: Option<ListKind>,
    /// The features were made from --texts, row by row, as `engine-extract` makes them
    #[arg(long, hide = true)]
    pub made_from_texts: bool,
}

const SETTLING: &str = "Where a file is ambiguous";

fn scale(text: &str) -> Result<Scale, &'static str> {
    let end = |end: &str| Some(number(end.trim())? as f32);
    let ends = text.split_once(',').and_then(|(low, high)| end(low).zip(end(high)));
    let rising = ends.filter(|(low, high)| low < high && (high - low).is_normal());
    rising.map(|(low, high)| Scale::between(low, high)).ok_or("give two rising numbers, as in 1,5")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum JoinBy {
    Id,
    Position,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum FirstRow {
    Header,
    Data,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Meaning {
    Unknown,
    Absent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum ListKind {
    Ids,
    /// The names that --groups gives
    Groups,
    /// Row numbers, where the first row is 0
    #[value(name = "from-0")]
    From0,
    /// Row numbers, where the first row is 1
    #[value(name = "from-1")]
    From1,
}

impl Request {
    pub(super) fn inputs(&self) -> impl Iterator<Item = &Input> {
        let lists = [
            &self.features,
            &self.labels,
            &self.concepts,
            &self.split,
            &self.ids,
            &self.groups,
            &self.texts,
        ];
        let single = [&self.class_concepts, &self.class_names, &self.concept_names];
        lists.into_iter().flatten().chain(single.into_iter().flatten())
    }

    /// The keys by which any flag picks from a file.
    pub(super) fn keys_given(&self, file: &Input) -> impl Iterator<Item = &str> {
        self.inputs().filter(|input| input.is_in(file)).filter_map(|input| input.key.as_deref())
    }
}

#[derive(Clone, Debug)]
pub struct Input {
    pub split: Option<Split>,
    pub path: PathBuf,
    pub sheet: Option<String>,
    pub key: Option<String>,
}

impl Input {
    /// Its file, or its sheet of a workbook, as a flag would name it.
    pub(super) fn file(&self) -> String {
        Self { key: None, ..self.clone() }.to_string()
    }

    pub(super) fn is_in(&self, other: &Self) -> bool {
        (&self.path, &self.sheet) == (&other.path, &other.sheet)
    }

    /// Whether the two differ only in the numbers in their names.
    pub(super) fn is_shard_with(&self, other: &Self) -> bool {
        let stem = |input: &Self| input.to_string().replace(char::is_numeric, "");
        self.split == other.split && stem(self) == stem(other)
    }

    /// Puts shards in the order of their numbers, since a shell puts `part_10` before `part_2`.
    pub(super) fn in_order(inputs: &[Self]) -> Vec<&Self> {
        let mut ordered = Vec::from_iter(inputs);
        ordered.sort_by_cached_key(|input| {
            let name = input.to_string();
            let numbers = name.split(|c: char| !c.is_numeric()).filter_map(|run| run.parse().ok());
            let first = inputs.iter().position(|other| other.is_shard_with(input));
            (first, numbers.collect::<Vec<u128>>())
        });
        ordered
    }

    /// The split that is stated, or else that the key, the file's name or its folder names.
    pub(super) fn named_split(&self) -> Option<Split> {
        let folder = self.path.parent().and_then(Path::file_name);
        let places = [
            self.key.as_deref(),
            self.sheet.as_deref(),
            self.path.file_stem()?.to_str(),
            folder.and_then(|name| name.to_str()),
        ];
        self.split.or_else(|| places.into_iter().flatten().find_map(split_in_name))
    }
}

/// Paths and keys may hold `=` and `:` themselves, so the files that exist decide.
impl FromStr for Input {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let stated = text.split_once('=').filter(|_| !Path::new(text).exists());
        let (split, text) = match stated.and_then(|(word, rest)| Some((split_named(word)?, rest))) {
            Some((split, rest)) => (Some(split), rest),
            None => (None, text),
        };
        let cuts = text.rmatch_indices(':').map(|(colon, _)| (&text[..colon], &text[colon + 1..]));
        let (path, key) = [(text, "")]
            .into_iter()
            .chain(cuts)
            .find(|cut| Path::new(cut.0).exists())
            .unwrap_or((text, ""));
        let named = (!key.is_empty()).then(|| sheet_in(path.as_ref(), key)).flatten();
        let (sheet, key) = named.map_or((None, key), |(sheet, rest)| (Some(sheet), rest));
        Ok(Self { split, path: path.into(), sheet, key: (!key.is_empty()).then(|| key.into()) })
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        self.sheet.iter().chain(&self.key).try_for_each(|key| write!(f, ":{key}"))
    }
}

//! Turns class numbers, class names and matrices of targets into labels.

use super::classes::LabelColumn;
use super::conventions::{Conventions, Signs};
use super::joined::Joined;
use super::names::{Names, whole_numbers};
use super::request::Request;
use super::source::{RowSource, common_headings};
use super::values::Values;
use crate::data::MAX_CLASSES;
use crate::error::usage;
use crate::task::TaskName;
use anyhow::{Result, ensure};

pub enum Targets {
    /// `None` where the class is unknown.
    Classes(Vec<Option<u32>>),
    /// NaN where the score is unknown.
    Scores(Vec<f64>),
    /// Rows of `outputs` values: 0, 1, or -1 for unknown.
    Matrix { outputs: usize, values: Vec<i8> },
}

pub struct ParsedLabels {
    pub targets: Targets,
    /// It decides only what the targets are called in the file.
    pub task: TaskName,
    pub names: Option<Vec<String>>,
    /// The number by which the user's files call class 0.
    pub first_number: i64,
}

impl ParsedLabels {
    /// `own` are the names that the labels' file holds, and `given` those of `--class-names`.
    pub fn read(
        joined: &Joined,
        own: Option<Names>,
        given: Option<Names>,
        request: &Request,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let headings = common_headings(&joined.sources)?;
        let (outputs, task) = match (&joined.sources[0], request.task) {
            (first, TaskName::Auto) => (first.values.columns(), first.task),
            (first, task) => (first.values.columns(), task),
        };
        if outputs == 1 && task != TaskName::Multi {
            let column = LabelColumn::read(joined, request, given.as_ref().or(own.as_ref()));
            let has_classes = given.iter().chain(&own).any(|list| list.names.len() > 1);
            let is_plainly_score = task == TaskName::Auto && !has_classes && column.has_scores();
            if task != TaskName::Regression && !is_plainly_score {
                return Self::from_column(column, task, own, given, notes);
            } else if is_plainly_score {
                notes.push(format!("{} has fractions, so it is taken for a score", joined.name()));
            }
            let mut names =
                [given, own].into_iter().flatten().map(|list| list.names).chain(headings);
            return Ok(Self {
                targets: Targets::Scores(column.scores(notes)?),
                task: TaskName::Regression,
                names: names.find(|names| names.len() == 1),
                first_number: 0,
            });
        } else if matches!(task, TaskName::Regression | TaskName::Ordinal) {
            usage!(
                "{} has {outputs} columns, and a row has one score or grade: pick one with FILE:COLUMN",
                joined.name()
            );
        }
        // Columns that were made of lists of class numbers take the names at those places.
        let numbers = headings.as_deref().and_then(whole_numbers);
        let listed = |mut all: Names| {
            let name = |&class: &i64| all.names.get(class as usize).cloned();
            let picked = numbers.as_ref().and_then(|numbers| numbers.iter().map(name).collect());
            all.names = picked.filter(|_| all.names.len() > outputs).unwrap_or(all.names);
            all
        };
        let (own, given) = (own.map(|own| listed(own).names), given.map(listed));
        let (order, names) = match given {
            Some(given) => {
                let own = own.filter(|own| own.len() == outputs).or(headings);
                let (order, names) =
                    given.arrange(outputs, own.as_deref(), &joined.name(), notes)?;
                (order, Some(names))
            }
            None => ((0..outputs).collect(), own.or(headings)),
        };
        Ok(Self {
            targets: from_matrix(joined, &order, request, notes)?,
            task,
            names,
            first_number: 0,
        })
    }

    fn from_column(
        column: LabelColumn,
        task: TaskName,
        own: Option<Names>,
        given: Option<Names>,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        // Class numbers mean what their own file's names say, whatever order is asked for.
        let places = match (&own, &given) {
            (Some(own), Some(given)) if column.is_numeric() => {
                given.places_of(&own.names, &own.file)?
            }
            _ => None,
        };
        let key = if places.is_some() { own.as_ref() } else { given.as_ref().or(own.as_ref()) };
        let mut found = match (task, key) {
            (TaskName::Ordinal, None) => column.grades(notes)?,
            _ => column.classes(key, notes)?,
        };
        if let (Some(places), Some(given)) = (places, &given) {
            notes.push(format!(
                "the classes are numbered anew, in the order of their names in {}",
                given.file
            ));
            found
                .of_rows
                .iter_mut()
                .flatten()
                .for_each(|class| *class = places[*class as usize] as u32);
        }
        let unknown = found.of_rows.iter().filter(|class| class.is_none()).count();
        if unknown > 0 {
            notes.push(format!("{unknown} of the {} rows have no label: their concepts train, and no score counts them", found.of_rows.len()));
        }
        let mut labels = Self {
            targets: Targets::Classes(found.of_rows),
            task,
            names: found.names,
            first_number: found.first_number,
        };
        if let Some(names) = given.or(own) {
            notes.extend(names.title_note(labels.count()));
            labels.names = Some(names.names);
        }
        Ok(labels)
    }

    /// How many classes there are.
    pub fn count(&self) -> usize {
        match (&self.targets, &self.names) {
            (Targets::Matrix { outputs, .. }, _) => *outputs,
            (Targets::Scores(scores), _) => scores.iter().any(|score| !score.is_nan()).into(),
            (_, Some(names)) => names.len(),
            (Targets::Classes(classes), None) => {
                classes.iter().flatten().max().map_or(0, |&last| last as usize + 1)
            }
        }
    }

    /// Without names, classes that do not start at 0 are still called by the user's own numbers.
    pub fn names_to_write(&self) -> Option<Vec<String>> {
        let numerals =
            || (self.first_number..).take(self.count()).map(|number| number.to_string()).collect();
        self.names.clone().or_else(|| (self.first_number != 0).then(numerals))
    }
}

/// Lists of class numbers that happen to be of one length are read as a matrix, though no matrix
/// of targets holds a 2. This spells them as tags, and says whether it did.
pub fn spell_class_lists(sources: &mut [RowSource]) -> bool {
    let mut largest = 0.0;
    let mut spell = |mut row: Vec<f32>| {
        row.sort_by(f32::total_cmp);
        largest = row[row.len() - 1].max(largest);
        let are_classes = row.iter().all(|&class| class >= 0.0 && class.fract() == 0.0);
        (are_classes && row.is_sorted_by(|a, b| a < b))
            .then(|| format!("{:?}", Vec::from_iter(row.iter().map(f32::to_string))))
    };
    let lists = sources.iter().map(|source| {
        let array = source.array().ok().filter(|_| source.headings.is_none())?;
        (0..array.rows()).map(|row| spell(array.row(row))).collect()
    });
    let lists = lists.collect::<Option<Vec<_>>>().filter(|_| largest > 1.0);
    for (source, list) in sources.iter_mut().zip(lists.iter().flatten()) {
        source.values = Values::Texts(Clone::clone(list));
    }
    lists.is_some()
}

/// `order` lists the matrix's columns in the order of the classes.
fn from_matrix(
    joined: &Joined,
    order: &[usize],
    request: &Request,
    notes: &mut Vec<String>,
) -> Result<Targets> {
    let (outputs, conventions) = (order.len(), Conventions::of(request));
    ensure!(
        outputs <= MAX_CLASSES,
        "{} has {outputs} columns; the limit is {MAX_CLASSES}",
        joined.name()
    );
    let (mut classes, mut values) = (Vec::new(), Vec::new());
    let (mut signs, mut one_hot_rows, mut labelled_rows) = (Signs::default(), 0, 0);
    for row in 0..joined.picks.len() {
        let raw = joined.numbers(row)?;
        let targets: Vec<_> = order
            .iter()
            .map(|&column| conventions.mark(raw[column]).unwrap_or(raw[column]))
            .collect();
        let is_unknown = |target: &f32| target.is_nan() || *target == -1.0;
        if request.task == TaskName::Single {
            let largest = targets.iter().copied().fold(f32::MIN, f32::max);
            let winners: Vec<_> = (0..outputs).filter(|&class| targets[class] == largest).collect();
            let is_unlabelled = targets.iter().all(is_unknown);
            ensure!(
                is_unlabelled || winners.len() == 1,
                "{}: no one class has the largest value",
                joined.place(row)
            );
            classes.push((!is_unlabelled).then(|| winners[0] as u32));
            continue;
        }
        for (&target, &column) in targets.iter().zip(order) {
            ensure!(
                is_unknown(&target) || target == 0.0 || target == 1.0,
                "{}: a target must be 0 or 1, or unknown (blank, NaN or -1), not {target}; --task single \
                 takes each row's largest value as its class, and FILE:COLUMN picks one column",
                joined.place_of(row, column)
            );
            if !target.is_nan() {
                signs.add(target);
            }
            values.push(if is_unknown(&target) { -1 } else { target as i8 });
        }
        labelled_rows += usize::from(!targets.iter().all(is_unknown));
        one_hot_rows += usize::from(targets.iter().filter(|&&target| target == 1.0).count() == 1);
    }
    if signs.are_all() {
        usage!("{}", Signs::question(&joined.name()));
    }
    match request.task {
        TaskName::Single => return Ok(Targets::Classes(classes)),
        TaskName::Auto if one_hot_rows == labelled_rows && labelled_rows > 0 => usage!(
            "every row of {} has exactly one 1: say --task single for one class in each row, \
             or --task multi for separate yes-or-no targets",
            joined.name()
        ),
        _ => {}
    }
    let unknown = values.iter().filter(|&&value| value < 0).count();
    if unknown > 0 {
        notes.push(format!(
            "{unknown} of the {} targets are unknown, and no loss or score counts them; \
             --blank absent and --minus-one absent say that such cells mean no",
            values.len()
        ));
    }
    Ok(Targets::Matrix { outputs, values })
}

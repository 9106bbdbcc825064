//! A split that is given as one list for each part: ids, groups, row numbers, or yes and no.

use super::cells::{self, is_blank, whole_number};
use super::groups;
use super::ids::{self, matched};
use super::join::Rows;
use super::messages::quoted;
use super::request::ListKind;
use super::role::{Role, words_of};
use super::source::RowSource;
use super::texts::{TextIndex, Texts};
use crate::data::Split;
use crate::error::usage;
use anyhow::{Context, Result, bail};
use std::collections::{HashMap, HashSet};

/// Each row's split, if a list has the row.
type Assigned = Vec<Option<Split>>;

pub fn from_lists(
    lists: Vec<(Split, RowSource)>,
    kind: Option<ListKind>,
    groups: Option<&[i64]>,
    rows: &mut Rows,
) -> Result<Vec<Split>> {
    let name = lists.iter().map(|list| list.1.name.as_str()).collect::<Vec<_>>().join(" + ");
    let has_train = lists.iter().any(|list| list.0 == Split::Train);
    let assigned = if lists.iter().all(|list| is_mask(&list.1)) {
        from_masks(lists, rows)?
    } else {
        Listed::read(&lists, &name)?.assign(kind, groups, rows)?
    };
    if let Some(first) = assigned.iter().position(Option::is_none) {
        let (count, first) = (assigned.len() - matched(&assigned), rows.describe(first));
        if has_train {
            bail!(
                "{count} of the {} rows, such as {first}, are in none of {name}: list them, or leave \
                 out the training list so that all other rows train",
                assigned.len()
            );
        }
        rows.notes.push(format!("the {count} rows that are not in {name} are training rows"));
    }
    Ok(assigned.into_iter().map(|split| split.unwrap_or(Split::Train)).collect())
}

fn is_on(cell: &str) -> Option<bool> {
    cells::quantity(cell).filter(|value| [0.0, 1.0].contains(value)).map(|value| value == 1.0)
}

/// A list of rows could not hold 0 and 1 alone, and more than two of them.
fn is_mask(source: &RowSource) -> bool {
    source.rows() > 2 && (0..source.rows()).all(|row| is_on(&source.values.text(row)).is_some())
}

fn from_masks(masks: Vec<(Split, RowSource)>, rows: &mut Rows) -> Result<Assigned> {
    let mut assigned = vec![None; rows.count()];
    for (split, mut mask) in masks {
        mask.split = None;
        let joined = rows.join(vec![mask])?;
        for (row, assigned) in assigned.iter_mut().enumerate() {
            let is_in = joined.get(row).and_then(|(mask, row)| is_on(&mask.values.text(row)));
            if is_in == Some(true)
                && let Some(other) = assigned.replace(split).filter(|&other| other != split)
            {
                bail!("{} is in both {other} and {split}", joined.place(row));
            }
        }
    }
    Ok(assigned)
}

/// The entries of all the lists, each once.
struct Listed<'a> {
    name: &'a str,
    entries: Texts,
    splits: Vec<Split>,
    /// What the lists' headings say that they hold, if anything.
    heading: String,
}

impl<'a> Listed<'a> {
    fn read(lists: &[(Split, RowSource)], name: &'a str) -> Result<Self> {
        let heading = lists[0].1.headings.iter().flatten().next().cloned().unwrap_or_default();
        let mut listed = Self { name, entries: Texts::default(), splits: Vec::new(), heading };
        let columns = lists.iter().map(|(_, list)| entries_of(list)).collect::<Result<Vec<_>>>()?;
        // A header that cannot be told from an id shows itself by starting every list.
        let shares_header = columns.len() > 1
            && lists.iter().all(|list| list.1.headerless)
            && columns
                .iter()
                .all(|column| column[0] == columns[0][0] && !column[0].contains(char::is_numeric));
        let mut seen = HashMap::new();
        for ((split, list), column) in lists.iter().zip(&columns) {
            for (row, entry) in column
                .iter()
                .enumerate()
                .skip(shares_header.into())
                .filter(|entry| !is_blank(entry.1))
            {
                match seen.insert(entry, split) {
                    Some(other) if other != split => {
                        bail!(
                            "{}: {} is in both {other} and {split}",
                            list.place(row),
                            quoted(entry)
                        )
                    }
                    Some(_) => {}
                    None => {
                        listed.entries.push(entry);
                        listed.splits.push(*split);
                    }
                }
            }
        }
        Ok(listed)
    }

    fn assign(
        &self,
        kind: Option<ListKind>,
        groups: Option<&[i64]>,
        rows: &mut Rows,
    ) -> Result<Assigned> {
        let kind = match kind {
            Some(kind) => kind,
            None if groups.is_some_and(|groups| self.names_groups(groups)) => {
                self.groups_unless_ambiguous(rows)?
            }
            None => self.guess_kind(rows)?,
        };
        if kind == ListKind::Groups {
            let Some(groups) = groups else { usage!("--split-lists groups needs --groups") };
            rows.notes.push(format!("{}: taken for names of groups", self.name));
            let splits: HashMap<_, _> =
                self.group_numbers().into_iter().zip(&self.splits).collect();
            return Ok(groups.iter().map(|group| splits.get(group).map(|&&split| split)).collect());
        }
        if kind != ListKind::Ids {
            let first = i64::from(kind == ListKind::From1);
            rows.notes.push(format!(
                "{}: taken for row numbers, where the first row is {first}",
                self.name
            ));
            return self.by_number(first, rows.count());
        }
        let assigned = self.by_id(rows)?;
        let unused = self.splits.len().saturating_sub(matched(&assigned));
        if matched(&assigned) == 0 {
            let first = quoted(self.entries.iter().next().unwrap_or_default());
            bail!(
                "{} and the features share no id: one has {first}, the other {}",
                self.name,
                rows.describe(0)
            );
        } else if unused > 0 {
            rows.notes.push(format!("{}: left out ids that have no features: {unused}", self.name));
        }
        Ok(assigned)
    }

    fn group_numbers(&self) -> Vec<i64> {
        groups::numbers(&self.entries, &mut Vec::new())
    }

    /// Whether most entries are groups. Lists that have an entry for every row are lists of rows.
    fn names_groups(&self, groups: &[i64]) -> bool {
        let known: HashSet<_> = groups.iter().collect();
        let found = self.group_numbers().iter().filter(|number| known.contains(number)).count();
        self.splits.len() < groups.len() && 2 * found > self.splits.len()
    }

    fn groups_unless_ambiguous(&self, rows: &Rows) -> Result<ListKind> {
        let is_row =
            |entry| whole_number(entry).is_some_and(|row| (0..=rows.count() as i64).contains(&row));
        if self.entries.iter().all(is_row) {
            usage!(
                "{} could list groups or row numbers: say --split-lists groups, from-0 or from-1",
                self.name
            );
        }
        let has_ids = self.by_id(rows).is_ok_and(|assigned| matched(&assigned) > 0);
        if has_ids && self.entries.iter().all(|entry| whole_number(entry).is_some()) {
            usage!("{} could list groups or ids: say --split-lists groups or ids", self.name);
        }
        Ok(if has_ids { ListKind::Ids } else { ListKind::Groups })
    }

    fn guess_kind(&self, rows: &Rows) -> Result<ListKind> {
        let count = rows.count() as i64;
        let numbers: Option<Vec<_>> = self.entries.iter().map(whole_number).collect();
        let Some(numbers) =
            numbers.filter(|numbers| numbers.iter().all(|number| (0..=count).contains(number)))
        else {
            return Ok(ListKind::Ids);
        };
        let as_rows = match (numbers.contains(&0), numbers.contains(&count)) {
            (true, _) => Some(ListKind::From0),
            (_, true) => Some(ListKind::From1),
            _ => None,
        };
        let says_rows = words_of(&self.heading)
            .iter()
            .any(|word| ["row", "rows", "idx", "index", "indexes", "indices"].contains(&&**word));
        let as_ids = self
            .by_id(rows)
            .ok()
            .filter(|assigned| !says_rows && 2 * matched(assigned) > numbers.len());
        let agrees =
            |kind| self.by_number(i64::from(kind == ListKind::From1), rows.count()).ok() == as_ids;
        match as_rows {
            _ if as_ids.is_some() && !Role::Ids.among([&*self.heading]).is_empty() => {
                Ok(ListKind::Ids)
            }
            Some(kind) if as_ids.is_none() || agrees(kind) => Ok(kind),
            _ if as_ids.is_some() => usage!(
                "{} could list ids or row numbers: say --split-lists ids, from-0 or from-1",
                self.name
            ),
            _ => usage!(
                "the row numbers in {} could count from 0 or from 1: say --split-lists from-0 or from-1",
                self.name
            ),
        }
    }

    fn by_id(&self, rows: &Rows) -> Result<Assigned> {
        let Some(ids) = &rows.ids else {
            usage!(
                "{} does not list numbers of the {} rows, and the features have no ids: give them with --ids FILE",
                self.name,
                rows.count()
            );
        };
        match ids::find(ids, &self.entries) {
            Ok(places) => {
                Ok(places.into_iter().map(|place| Some(self.splits[place? as usize])).collect())
            }
            Err(place) => bail!(
                "{} lists {} twice, in different spellings",
                self.name,
                quoted(&self.entries[place as usize])
            ),
        }
    }

    fn by_number(&self, first: i64, count: usize) -> Result<Assigned> {
        let mut assigned = vec![None; count];
        for (entry, &split) in self.entries.iter().zip(&self.splits) {
            let row = whole_number(entry)
                .and_then(|number| usize::try_from(number.checked_sub(first)?).ok());
            let slot = row.and_then(|row| assigned.get_mut(row)).with_context(|| {
                format!(
                    "{} lists {}, which is not a row from {first} to {}",
                    self.name,
                    quoted(entry),
                    count as i64 + first - 1
                )
            })?;
            if let Some(other) = slot.replace(split).filter(|&other| other != split) {
                bail!("{}: row {entry} is in both {other} and {split}", self.name);
            }
        }
        Ok(assigned)
    }
}

/// The list's values, unless they repeat: then they are labels or the like, beside the rows' ids.
fn entries_of(list: &RowSource) -> Result<Texts> {
    let values =
        list.values.to_texts().with_context(|| format!("cannot use {} for --split", list.name))?;
    let filled = values.iter().filter(|entry| !is_blank(entry)).count();
    let repeats = TextIndex::new(&values).distinct() < filled;
    Ok(list.ids().filter(|_| repeats).cloned().unwrap_or(values))
}

//! Matches one list of ids to another, as they are or in a looser spelling.

use super::cells::{fold, is_file_name, number};
use super::texts::{TextIndex, Texts};

/// For each wanted id, its place among the offered ones.
pub type Places = Vec<Option<u32>>;

/// The error is the place of a wanted id that is offered more than once.
pub fn find(wanted: &Texts, offered: &Texts) -> Result<Places, u32> {
    if wanted == offered {
        return Ok((0..wanted.len() as u32).map(Some).collect());
    }
    let exact = find_exactly(wanted, offered)?;
    if matched(&exact) < wanted.len()
        && let Some((wanted, offered)) = loosened(wanted, offered)
    {
        let loose = find_exactly(&wanted, &offered)?;
        return Ok(if matched(&loose) > matched(&exact) { loose } else { exact });
    }
    Ok(exact)
}

pub fn matched<T>(places: &[Option<T>]) -> usize {
    places.iter().flatten().count()
}

fn find_exactly(wanted: &Texts, offered: &Texts) -> Result<Places, u32> {
    let index = TextIndex::new(offered);
    let place = |id| match index.find(id) {
        Some(place) if index.is_repeat(place) => Err(place),
        found => Ok(found),
    };
    wanted.iter().map(place).collect()
}

/// Both lists in any case, with either slash, and without the folders and the extensions that one
/// side leaves out. `None` if that would make two wanted ids the same.
fn loosened(wanted: &Texts, offered: &Texts) -> Option<(Texts, Texts)> {
    let usual_depth = |ids: &Texts| Some(parts(ids.iter().nth(ids.len() / 2)?).count());
    let depth = usual_depth(wanted)?.min(usual_depth(offered)?);
    let drops_extension = !wanted.iter().chain(offered.iter()).all(is_file_name);
    let loosen = |id: &str| {
        let cut = id.rsplit_once('.').filter(|_| drops_extension && is_file_name(id));
        let stem = cut.map_or(id, |cut| cut.0);
        match number(stem).filter(|value| value.abs() < 1e15) {
            Some(value) => value.to_string(),
            None => fold(&parts(stem).take(depth).collect::<Vec<_>>().join("/")),
        }
    };
    let loose_wanted: Texts = wanted.iter().map(loosen).collect();
    let distinct = |ids| TextIndex::new(ids).distinct();
    let keeps_apart = distinct(&loose_wanted) == distinct(wanted);
    keeps_apart.then(|| (loose_wanted, offered.iter().map(loosen).collect()))
}

/// The parts of a path, from its end.
fn parts(id: &str) -> impl Iterator<Item = &str> {
    id.trim().rsplit(['/', '\\']).filter(|part| !["", "."].contains(part))
}

//! The rows that show where each class and each concept goes wrong, as far as the page has room.

use super::packing::{packed, rounded};
use super::previews::Previews;
use super::survey::{Record, Shortlist, Survey};
use crate::explain::Mapper;
use crate::inference::Applied;
use anyhow::Result;
use serde::Serialize;

#[derive(Serialize)]
pub struct Exhibit {
    row: usize,
    value: f64,
    /// The number that `value` should have been.
    #[serde(skip_serializing_if = "Option::is_none")]
    recorded: Option<f64>,
    /// Where in the photograph the concept comes from: a byte for each place, in base 64.
    #[serde(skip_serializing_if = "Option::is_none")]
    map: Option<String>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Exhibits {
    missed: Vec<Exhibit>,
    false_alarms: Vec<Exhibit>,
    strongest: Vec<Exhibit>,
}

/// A list to fill, the rows that it wants, and the concept whose maps go with them.
type Wish<'a> = (&'a mut Vec<Exhibit>, &'a Shortlist, Option<usize>);

impl Exhibits {
    fn wishes<'a>(
        &'a mut self,
        record: Option<&'a Record>,
        strongest: Option<&'a Shortlist>,
        concept: Option<usize>,
    ) -> impl Iterator<Item = Wish<'a>> {
        let lists = [
            (&mut self.missed, record.map(|record| &record.missed)),
            (&mut self.false_alarms, record.map(|record| &record.false_alarms)),
            (&mut self.strongest, strongest),
        ];
        lists.into_iter().filter_map(move |(list, wanted)| Some((list, wanted?, concept)))
    }
}

/// Those of each output, and those of each concept.
pub fn gather(
    applied: Applied,
    survey: &Survey,
    previews: &mut Previews,
) -> Result<[Vec<Exhibits>; 2]> {
    let mut mapper = Mapper::new(applied)?;
    let empty = |count| (0..count).map(|_| Exhibits::default()).collect::<Vec<_>>();
    let (mut outputs, mut concepts) = (empty(survey.outputs.len()), empty(survey.strongest.len()));
    let of_concepts = concepts.iter_mut().enumerate().flat_map(|(d, exhibits)| {
        exhibits.wishes(survey.concepts.get(d), Some(&survey.strongest[d]), Some(d))
    });
    let of_outputs = (outputs.iter_mut().zip(&survey.outputs))
        .flat_map(|(exhibits, record)| exhibits.wishes(Some(record), None, None));
    let mut wishes: Vec<_> = of_concepts.chain(of_outputs).collect();
    // Every list gets its best row before any gets a second, in case the room runs out.
    for rank in 0..wishes.iter().map(|(_, wanted, _)| wanted.0.len()).max().unwrap_or(0) {
        for (list, wanted, concept) in &mut wishes {
            let Some(pick) = wanted.0.get(rank) else { continue };
            if !previews.add_exhibit(pick.candidate, rank == 0) {
                continue;
            }
            let row = pick.candidate.row;
            let mapping = mapper.as_mut().zip(*concept).filter(|_| previews.has_photo(row));
            let maps = mapping.map(|(mapper, concept)| mapper.maps(row, [concept])).transpose()?;
            let map = maps.map(|maps| packed(&maps[0].levels()));
            let (value, recorded) = (rounded(pick.value), pick.recorded.map(rounded));
            list.push(Exhibit { row, value, recorded, map });
        }
    }
    Ok([outputs, concepts])
}

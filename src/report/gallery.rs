//! Each class's main concepts, and each concept's strongest rows.

use super::pictures::Pictures;
use crate::explain::{Mapper, Profiles, descending};
use crate::inference::Reasoner;
use crate::model::Model;
use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};

const MAIN_CONCEPTS: usize = 5;
const THUMBNAIL_SIDE: u32 = 128;

pub struct ClassSummary {
    pub name: String,
    pub rows: usize,
    pub main: Vec<MainConcept>,
}

pub struct MainConcept {
    pub name: String,
    pub named: bool,
    pub contribution: f64,
    /// Of the class's largest contribution.
    pub percent: f64,
}

pub struct ConceptCard {
    pub name: String,
    pub named: bool,
    pub serves: Vec<String>,
    pub closest: Option<(String, f64)>,
    pub examples: Vec<Example>,
}

pub struct Example {
    pub row: usize,
    pub caption: String,
    pub has_photo: bool,
    /// Levels in base 64; empty without maps.
    pub map: String,
}

/// Of the classes that have rows.
pub fn classes(model: &Model, profiles: &Profiles) -> Vec<ClassSummary> {
    let summary = |class: usize| {
        let gain = |concept| profiles.contribution(class, concept);
        let order = descending((0..model.spec.concepts()).map(gain));
        let main = order.iter().take(MAIN_CONCEPTS).filter(|&&concept| gain(concept) > 0.0);
        let main = main.map(|&concept| MainConcept {
            name: model.concept_name(concept),
            named: concept < model.spec.named(),
            contribution: gain(concept),
            percent: 100.0 * gain(concept) / gain(order[0]),
        });
        ClassSummary {
            name: model.class_name(class),
            rows: profiles.class_rows[class],
            main: main.collect(),
        }
    };
    (0..model.spec.outputs()).map(summary).filter(|class| class.rows > 0).collect()
}

pub fn concepts(
    reasoner: &Reasoner,
    profiles: &Profiles,
    pictures: &mut Pictures,
) -> Result<Vec<ConceptCard>> {
    let (model, file) = (reasoner.model, reasoner.file);
    let mut mapper = Mapper::new(reasoner)?;
    let card = |concept| ConceptCard {
        name: model.concept_name(concept),
        named: concept < model.spec.named(),
        serves: profiles.classes_served(concept),
        closest: profiles.closest(concept),
        examples: Vec::new(),
    };
    let mut cards: Vec<_> = (0..model.spec.concepts()).map(card).collect();
    let mut wanted: Vec<_> = (0..cards.len())
        .flat_map(|concept| {
            (0..).zip(profiles.top_rows(concept)).map(move |(rank, row)| (rank, concept, row))
        })
        .collect();
    // Every concept gets its best photograph before any gets a second, in case the room runs out.
    wanted.sort_unstable();
    for (rank, concept, row) in wanted {
        let has_photo = pictures.add(row, THUMBNAIL_SIDE);
        if pictures.wanted() && !has_photo && rank > 0 {
            continue;
        }
        let mapper = mapper.as_mut().filter(|_| has_photo);
        let maps = mapper.map(|mapper| mapper.maps(row, [concept])).transpose()?;
        let map = maps.map(|maps| BASE64_STANDARD.encode(maps[0].levels()));
        let name = file.ids().map_or(format!("row {row}"), |ids| ids[row].clone());
        let class = file.label(row).map(|class| model.class_name(class));
        let class =
            class.filter(|class| !name.contains(class.as_str())).map(|class| format!(" ({class})"));
        let caption = name + &class.unwrap_or_default();
        cards[concept].examples.push(Example {
            row,
            caption,
            has_photo,
            map: map.unwrap_or_default(),
        });
    }
    Ok(cards)
}

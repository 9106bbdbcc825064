//! What a person answers in one go: a concept, or a group such as `food` of `food::positive`.

use super::Spec;
use std::collections::HashMap;

/// The group that a concept belongs to, and the value that it stands for there.
pub fn group_of(concept: &str) -> Option<(&str, &str)> {
    concept.split_once("::")
}

#[derive(Clone, Debug)]
pub struct Topic {
    pub name: String,
    /// Its named concepts.
    pub members: Vec<usize>,
}

impl Topic {
    /// In the order of their first concepts. A graded concept is always on its own. `names` are
    /// those of the training file's concepts.
    pub fn all(spec: &Spec, names: Option<&[String]>) -> Vec<Self> {
        let (mut topics, mut places) = (Vec::<Self>::new(), HashMap::new());
        for (concept, &column) in spec.concept_columns.iter().enumerate() {
            let name = names.map(|names| names[column].as_str());
            let group = name.and_then(group_of).filter(|_| !spec.scale_of(concept).is_graded());
            let place = group
                .map_or(topics.len(), |(group, _)| *places.entry(group).or_insert(topics.len()));
            match (topics.get_mut(place), group) {
                (Some(topic), Some((group, _))) => {
                    topic.name = group.into();
                    topic.members.push(concept);
                }
                _ => {
                    let name = name.map_or(format!("concept_{column}"), String::from);
                    topics.push(Self { name, members: vec![concept] });
                }
            }
        }
        topics
    }

    pub fn is_categorical(&self, spec: &Spec) -> bool {
        spec.groups.contains(&self.members)
    }
}

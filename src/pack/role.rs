//! What an input is for, and the names that such data goes by.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Features,
    Labels,
    Concepts,
    Split,
    Maps,
    Ids,
    ClassNames,
    ConceptNames,
}

impl Role {
    /// Keys and column headings, as [`normalise`] spells them. The most telling come first.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::Features => &["features", "feature", "feats", "embeddings", "embedding"],
            Self::Labels => &[
                "labels",
                "label",
                "classlabel",
                "class",
                "classid",
                "classname",
                "labelid",
                "labelname",
                "targets",
                "target",
                "category",
                "species",
            ],
            Self::Concepts => &["concepts", "attributelabel", "attributes", "reasons", "reason"],
            Self::Split => &["split", "splits", "subset", "partition", "set"],
            Self::Maps => &["maps"],
            Self::Ids => &[
                "ids",
                "imgpath",
                "imagepath",
                "filepath",
                "path",
                "paths",
                "filename",
                "filenames",
                "file",
                "files",
                "imagename",
                "image",
                "img",
                "id",
                "imageid",
                "imgid",
                "sampleid",
                "rowid",
            ],
            Self::ClassNames => &["classnames", "labelnames", "targetnames", "classes"],
            Self::ConceptNames => &["conceptnames", "attributenames"],
        }
    }

    /// Keys that are telling for a whole array, though not as a column's heading.
    pub fn letter(self) -> Option<&'static str> {
        match self {
            Self::Features => Some("x"),
            Self::Labels => Some("y"),
            Self::Concepts => Some("c"),
            _ => None,
        }
    }

    /// The indices of the keys that name this role, the most telling first.
    pub fn among<'a>(self, keys: impl IntoIterator<Item = &'a str>) -> Vec<usize> {
        let rank = |(index, key)| {
            let key = normalise(key);
            Some((self.names().iter().position(|&name| name == key)?, index))
        };
        let mut found: Vec<_> = keys.into_iter().enumerate().filter_map(rank).collect();
        found.sort_unstable();
        found.into_iter().map(|(_, index)| index).collect()
    }

    /// Whether `key` is the role's own name, in the singular or the plural.
    pub fn is_called(self, key: &str) -> bool {
        normalise(key).trim_end_matches('s') == self.names()[0].trim_end_matches('s')
    }

    /// Whether the role is a list of names rather than a value for each row.
    pub fn is_names(self) -> bool {
        matches!(self, Self::ClassNames | Self::ConceptNames)
    }
}

/// The flag that gives the role.
impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Features | Self::Maps => "--features",
            Self::Labels => "--labels",
            Self::Concepts => "--concepts",
            Self::Split => "--split",
            Self::Ids => "--ids",
            Self::ClassNames => "--class-names",
            Self::ConceptNames => "--concept-names",
        })
    }
}

/// Makes "File name", "file_name" and "FILENAME" the same.
pub fn normalise(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether a cell can only be a column's heading.
pub fn is_heading(cell: &str) -> bool {
    use Role::{ClassNames, ConceptNames, Concepts, Ids, Labels, Split};
    let name = normalise(cell);
    let of_names = ["name", "names", "concept", "conceptname", "attribute", "attributename"];
    let roles = [Labels, Concepts, Split, Ids, ClassNames, ConceptNames];
    of_names.iter().chain(roles.iter().flat_map(|role| role.names())).any(|known| *known == name)
}

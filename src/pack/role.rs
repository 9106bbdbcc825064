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
    FeatureNames,
    Groups,
    Texts,
}

impl Role {
    /// Keys and column headings, as [`normalise`] spells them. The most telling come first.
    pub fn names(self) -> &'static [&'static str] {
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
            Self::FeatureNames => &["featurenames"],
            Self::Groups => {
                &["groups", "group", "groupid", "patientid", "patient", "subjectid", "subject"]
            }
            Self::Texts => &["texts", "text", "sentence", "review", "caption"],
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
        matches!(self, Self::ClassNames | Self::ConceptNames | Self::FeatureNames)
    }
}

/// The flag that gives the role.
impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Features | Self::Maps | Self::FeatureNames => "--features",
            Self::Labels => "--labels",
            Self::Concepts => "--concepts",
            Self::Split => "--split",
            Self::Ids => "--ids",
            Self::Groups => "--groups",
            Self::Texts => "--texts",
            Self::ClassNames => "--class-names",
            Self::ConceptNames => "--concept-names",
        })
    }
}

/// Makes "File name", "file_name" and "FILENAME" the same.
pub fn normalise(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The words of a heading, in lower case: `PatientID` and `patient_id` both give "patient", "id".
pub fn words_of(heading: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in heading.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphanumeric() { letter } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

/// Whether a heading says that its column tells who or what a row is about, as `patient_id` does.
pub fn names_an_identifier(heading: &str) -> bool {
    const OWNERS: [&str; 3] = ["patient", "subject", "participant"];
    const CODES: [&str; 6] = ["", "id", "no", "nr", "nbr", "number"];
    const WORDS: [&str; 6] = ["id", "uid", "udi", "uuid", "idx", "mrn"];
    let (name, words) = (normalise(heading), words_of(heading));
    let is_among =
        |word: Option<&String>, list: &[&str]| word.is_some_and(|word| list.contains(&&**word));
    let is_owner =
        |owner: &&str| name.strip_prefix(owner).is_some_and(|rest| CODES.contains(&rest));
    let is_question = is_among(words.first(), &["has", "is"]);
    OWNERS.iter().any(is_owner)
        || ["userid", "caseid", "studyid", "slideid", "customerid", "recordid"].contains(&&*name)
        || (!is_question && (is_among(words.last(), &WORDS) || is_among(words.first(), &["id"])))
}

/// Whether the heading says that the column is about the labelling, and not about the row.
pub fn names_remarks(heading: &str) -> bool {
    const REMARKS: [&str; 10] = [
        "remark",
        "note",
        "comment",
        "description",
        "text",
        "caption",
        "annotator",
        "rater",
        "reviewer",
        "source",
    ];
    words_of(heading).iter().any(|word| REMARKS.contains(&word.trim_end_matches('s')))
}

/// Whether a cell can only be a column's heading.
pub fn is_heading(cell: &str) -> bool {
    use Role::{ClassNames, ConceptNames, Concepts, Ids, Labels, Split};
    let name = normalise(cell);
    let of_names = ["name", "names", "concept", "conceptname", "attribute", "attributename"];
    let roles = [Labels, Concepts, Split, Ids, ClassNames, ConceptNames];
    of_names.iter().chain(roles.iter().flat_map(|role| role.names())).any(|known| *known == name)
}

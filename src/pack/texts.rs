//! Long lists of short texts, such as the ids of millions of rows, in little memory.

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use std::collections::HashSet;
use std::ops::Index;
use std::rc::Rc;
use xxhash_rust::xxh3::xxh3_64;

/// The texts lie end to end in one string, which clones share.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Texts(Rc<(String, Vec<usize>)>);

impl Texts {
    pub fn push(&mut self, text: &str) {
        let (joined, ends) = Rc::make_mut(&mut self.0);
        joined.push_str(text);
        ends.push(joined.len());
    }

    pub fn len(&self) -> usize {
        self.0.1.len()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.len()).map(|index| &self[index])
    }

    pub fn to_vec(&self) -> Vec<String> {
        self.iter().map(String::from).collect()
    }

    pub fn are_distinct(&self) -> bool {
        TextIndex::new(self).distinct() == self.len()
    }

    pub fn concat(lists: &[Self]) -> Self {
        match lists {
            [only] => only.clone(),
            _ => lists.iter().flat_map(Self::iter).collect(),
        }
    }
}

impl Index<usize> for Texts {
    type Output = str;

    fn index(&self, index: usize) -> &str {
        let (joined, ends) = &*self.0;
        &joined[index.checked_sub(1).map_or(0, |previous| ends[previous])..ends[index]]
    }
}

impl<T: AsRef<str>> FromIterator<T> for Texts {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut texts = Self::default();
        items.into_iter().for_each(|item| texts.push(item.as_ref()));
        texts
    }
}

/// Finds a text's place in a list. It stores only places, at a fifth of the size of a `HashMap`.
pub struct TextIndex<'a> {
    texts: &'a Texts,
    last_places: HashTable<u32>,
    /// The places whose text an earlier place has too.
    repeats: HashSet<u32>,
}

impl<'a> TextIndex<'a> {
    pub fn new(texts: &'a Texts) -> Self {
        let (mut last_places, mut repeats) =
            (HashTable::with_capacity(texts.len()), HashSet::new());
        let text_at = |place: &u32| &texts[*place as usize];
        let hash_at = |place: &u32| xxh3_64(text_at(place).as_bytes());
        for (text, place) in texts.iter().zip(0..) {
            match last_places.entry(hash_at(&place), |other| text_at(other) == text, hash_at) {
                Entry::Vacant(entry) => _ = entry.insert(place),
                Entry::Occupied(mut entry) => {
                    repeats.remove(&std::mem::replace(entry.get_mut(), place));
                    repeats.insert(place);
                }
            }
        }
        Self { texts, last_places, repeats }
    }

    /// The last place that has the text.
    pub fn find(&self, text: &str) -> Option<u32> {
        let is_it = |place: &u32| &self.texts[*place as usize] == text;
        self.last_places.find(xxh3_64(text.as_bytes()), is_it).copied()
    }

    /// Whether the text at a place that `find` gave is in the list more than once.
    pub fn is_repeat(&self, place: u32) -> bool {
        self.repeats.contains(&place)
    }

    /// How many different texts there are.
    pub fn distinct(&self) -> usize {
        self.last_places.len()
    }
}

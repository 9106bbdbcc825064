//! Substitutes one map into another, so that a chain of arithmetic takes one pass over memory.

use super::draft::Draft;
use super::{Factor, Kernel, MAX_FACTORS, MAX_TERMS, Map, Term};
use crate::graph::Function;

/// Up to this many elements, a launch costs more than computing a map again for each reader.
const SMALL_ON_A_CARD: usize = 1 << 15;
const SMALL_ON_THE_CPU: usize = 1 << 11;

pub(super) fn merge_maps(draft: &mut Draft, for_card: bool) {
    let small = if for_card { SMALL_ON_A_CARD } else { SMALL_ON_THE_CPU } * draft.members;
    for index in 0..draft.kernels.len() {
        while let Kernel::Map(map) = &draft.kernels[index]
            && let Some(merged) = merge_one_source(draft, map, small)
        {
            draft.kernels[index] = Kernel::Map(merged);
        }
    }
    draft.drop_unused_kernels();
}

impl Map {
    pub(super) fn sums(&self) -> bool {
        self.output.shape != self.domain
    }
}

impl Term {
    /// Its factor, if it has just one and applies no function to it.
    pub(super) fn plain_factor(&self) -> Option<Factor> {
        match self.factors[..] {
            [factor] if factor.function == Function::Identity => Some(factor),
            _ => None,
        }
    }
}

fn merge_one_source(draft: &Draft, map: &Map, small: usize) -> Option<Map> {
    let factors = map.terms.iter().flat_map(|term| &term.factors);
    factors.filter(|factor| factor.function == Function::Identity).find_map(|factor| {
        match &draft.kernels[draft.writer(factor.input.buffer)?] {
            Kernel::Map(source) if source.output == factor.input => match source.sums() {
                true => continue_sum(draft, map, source),
                false => substitute(map, source).filter(|_| pays(draft, map, source, small)),
            },
            _ => None,
        }
    })
}

/// A multiple of a sum, or a sum of sums, is one sum.
fn continue_sum(draft: &Draft, map: &Map, source: &Map) -> Option<Map> {
    let [outer] = &map.terms[..] else { return None };
    outer.plain_factor()?;
    let scaled =
        |term: &Term| Term { coefficient: term.coefficient * outer.coefficient, ..term.clone() };
    (map.domain == source.output.shape && draft.has_one_reader(source.output.buffer)).then(|| Map {
        domain: source.domain,
        terms: source.terms.iter().map(scaled).collect(),
        output: map.output,
    })
}

fn pays(draft: &Draft, map: &Map, source: &Map, small: usize) -> bool {
    let buffer = source.output.buffer;
    let single_product = match &source.terms[..] {
        [term] if term.factors.iter().all(|f| f.function == Function::Identity) => {
            Some(&term.factors)
        }
        _ => None,
    };
    if single_product.is_some_and(|factors| factors.len() <= 1) {
        return true;
    }
    let is_map = |&reader: &usize| matches!(draft.kernels[reader], Kernel::Map(_));
    let stored_anyway = draft.is_result(buffer) || !draft.readers(buffer).iter().all(is_map);
    let reads_no_more = single_product.is_some_and(|factors| {
        factors.iter().filter(|f| f.input.shape == source.domain).count() <= 1
    });
    !stored_anyway
        && map.domain == source.domain
        && (reads_no_more || source.domain.elements() <= small || draft.has_one_reader(buffer))
}

/// Multiplies out the first use of `source` in each term, if the result is within the limits.
pub(super) fn substitute(map: &Map, source: &Map) -> Option<Map> {
    let replaced = Factor { function: Function::Identity, input: source.output };
    let mut terms = Vec::new();
    for term in &map.terms {
        let Some(at) = term.factors.iter().position(|factor| *factor == replaced) else {
            terms.push(term.clone());
            continue;
        };
        terms.extend(source.terms.iter().map(|inner| Term {
            coefficient: term.coefficient * inner.coefficient,
            factors: [&term.factors[..at], &inner.factors, &term.factors[at + 1..]].concat(),
        }));
    }
    let fits = terms.len() <= MAX_TERMS && terms.iter().all(|t| t.factors.len() <= MAX_FACTORS);
    fits.then_some(Map { terms, ..*map })
}

//! What comes before the model's own graph: a table's cells become features, far values are
//! clipped, and corrections leave their own units. The engine does the same on the host.

use super::onnx::{Attribute, Element, Graph, Port};
use crate::data::{Coding, Encoding, Fences};
use crate::model::{Model, Spec};
use std::collections::BTreeMap;

pub(super) const FEATURES: &str = "features";
const WORDS: &str = "words";
pub(super) const CORRECTIONS: &str = "corrections";

pub(super) struct Read {
    pub ports: Vec<Port>,
    pub features: String,
    /// Values that are above 0 where a row is unusual.
    pub oddities: Vec<String>,
}

pub(super) fn read(graph: &mut Graph, model: &Model) -> Read {
    let mut read = match &model.provenance.encoding {
        Some(encoding) => encoded(graph, encoding),
        None => Read {
            ports: vec![Port::new(FEATURES, model.spec.features)],
            features: FEATURES.into(),
            oddities: vec![],
        },
    };
    if let Some(summary) = &model.provenance.features {
        let (Fences { columns, floors, ceilings }, x) = (summary.columns.fences(), &read.features);
        let [floors, ceilings, lowest, highest] =
            [floors, ceilings, columns.lowest.clone(), columns.highest.clone()]
                .map(|own| graph.list(own));
        let (below, above) =
            (graph.op("Less", &[x, &floors]), graph.op("Greater", &[x, &ceilings]));
        let raised = graph.op("Where", &[&below, &lowest, x]);
        read.features = graph.op("Where", &[&above, &highest, &raised]);
        read.oddities.extend([below, above].map(|far| graph.as_floats(&far)));
    }
    read
}

/// The columns of numbers come in one input, and those of words in another.
fn encoded(graph: &mut Graph, Encoding(codings): &Encoding) -> Read {
    let (numbers, words): (Vec<_>, Vec<_>) = codings.iter().partition(|own| own.words.is_none());
    let (mut ports, mut blocks, mut oddities) = (Vec::new(), Vec::new(), Vec::new());
    if !numbers.is_empty() {
        let (origins, mut port) = (
            Vec::from_iter(numbers.iter().map(|own| own.origin)),
            Port::new(FEATURES, numbers.len()),
        );
        let mut x = FEATURES.to_owned();
        if origins.iter().any(|&origin| origin != 0.0) {
            let origins = graph.doubles(&origins);
            let moved = graph.op("Sub", &[FEATURES, &origins]);
            (x, port.element) = (graph.as_floats(&moved), Element::Double);
        }
        let (is_blank, medians) =
            (graph.op("IsNaN", &[&x]), graph.list(numbers.iter().map(|own| own.fill[0])));
        let (blanks, unflagged) = (
            graph.as_floats(&is_blank),
            graph.list(numbers.iter().map(|own| f32::from(!own.flagged))),
        );
        oddities.push(graph.op("Mul", &[&blanks, &unflagged]));
        blocks.extend([graph.op("Where", &[&is_blank, &medians, &x]), blanks]);
        ports.push(port);
    }
    for (column, coding) in words.iter().enumerate() {
        let (one_hot, blank, oddity) = one_hot(graph, column, coding);
        blocks.extend([one_hot, blank]);
        oddities.push(oddity);
    }
    ports.extend(
        (!words.is_empty())
            .then(|| Port { element: Element::String, ..Port::new(WORDS, words.len()) }),
    );

    // The blocks hold every number, every number's flag, and then each column of words with its flag.
    let (mut order, mut number, mut word) = (Vec::new(), 0, 2 * numbers.len());
    for coding in codings {
        if coding.words.is_some() {
            order.extend(word..word + coding.width());
            word += coding.fill.len() + 1;
        } else {
            order.extend([number, numbers.len() + number].into_iter().take(coding.width()));
            number += 1;
        }
    }
    let (along_rows, blocks) =
        ([Attribute::Int("axis", 1)], Vec::from_iter(blocks.iter().map(String::as_str)));
    let all = graph.op_with("Concat", &blocks, &along_rows);
    let order = graph.ints(&Vec::from_iter(order.into_iter().map(|place| place as i64)));
    Read { ports, features: graph.op_with("Gather", &[&all, &order], &along_rows), oddities }
}

/// A column's features, its flag, and whether it makes the row unusual. A blank is the empty text.
fn one_hot(graph: &mut Graph, column: usize, coding: &Coding) -> (String, String, String) {
    const BLANK: i64 = -2;
    // ONNX cannot fold the case of a column, so the usual spellings are all listed.
    let mut places = BTreeMap::from([(String::new(), BLANK)]);
    for (word, place) in coding.words.iter().flatten().zip(0..) {
        let lower = word.to_lowercase();
        let capitalised = |text: &str| {
            text.chars()
                .take(1)
                .flat_map(char::to_uppercase)
                .chain(text.chars().skip(1))
                .collect::<String>()
        };
        let title = Vec::from_iter(lower.split(' ').map(capitalised)).join(" ");
        let parts = lower.split_inclusive(|letter: char| !letter.is_alphabetic());
        let every_part = parts.map(capitalised).collect();
        for own in
            [word.to_uppercase(), capitalised(&lower), title, every_part, lower, word.clone()]
        {
            places.extend([format!(" {own}"), format!("{own} "), own].map(|own| (own, place)));
        }
    }
    let (keys, places): (Vec<_>, Vec<_>) = places.into_iter().unzip();
    let cells = graph.columns(WORDS, column, column + 1);
    let codes = graph.look_up(&cells, &keys, &places);
    let [all, zero, unseen] = [Vec::from_iter(0..coding.fill.len() as i64), vec![0], vec![-1]]
        .map(|own| graph.ints(&own));
    let (known, blank, shares) = (
        graph.indicator("Equal", &codes, &all),
        graph.indicator("Less", &codes, &zero),
        graph.list(coding.fill.clone()),
    );
    let filled = graph.op("Mul", &[&blank, &shares]);
    let oddity =
        if coding.flagged { graph.indicator("Equal", &codes, &unseen) } else { blank.clone() };
    (graph.op("Add", &[&known, &filled]), blank, oddity)
}

/// The values that [`Network::corrected`](crate::model::Network::corrected) takes: `kept`, and
/// then `given`. A graph cannot raise an error, so a value outside its scale makes its row NaN.
pub(super) fn corrections(graph: &mut Graph, spec: &Spec) -> [String; 2] {
    let scales = || (0..spec.concepts()).map(|concept| spec.scale_of(concept));
    let (padding, nan) =
        (graph.ints(&[0, 0, 0, spec.settings.unsupervised as i64]), graph.float(f64::NAN));
    let typed = graph.op("Pad", &[CORRECTIONS, &padding, &nan]);
    let marks =
        graph.list(scales().map(|scale| if scale.is_unknown(-1.0) { -1.0 } else { f32::NAN }));
    let (is_nan, is_marked) = (graph.op("IsNaN", &[&typed]), graph.op("Equal", &[&typed, &marks]));
    let is_kept = graph.op("Or", &[&is_nan, &is_marked]);
    let [lows, highs] =
        [graph.list(scales().map(|scale| scale.low)), graph.list(scales().map(|scale| scale.high))];
    let (below, above) =
        (graph.op("Less", &[&typed, &lows]), graph.op("Greater", &[&typed, &highs]));
    let (is_outside, moved) =
        (graph.op("Or", &[&below, &above]), graph.op("Sub", &[&typed, &lows]));
    let (spans, zero) = (graph.list(scales().map(|scale| scale.span())), graph.float(0.0));
    let inward = graph.op("Div", &[&moved, &spans]);
    let checked = graph.op("Where", &[&is_outside, &nan, &inward]);
    [graph.as_floats(&is_kept), graph.op("Where", &[&is_kept, &zero, &checked])]
}

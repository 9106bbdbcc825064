//! Users' names and ids, kept as plain text wherever they are shown.

/// With nothing in it that a terminal would obey.
pub fn printable(name: &str) -> String {
    let shown = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.into() };
    name.chars().map(shown).collect()
}

/// A CSV cell that a spreadsheet will not run as a formula.
pub fn spreadsheet(text: &str) -> String {
    let formula = text.starts_with(['\t', '\r'])
        || (text.trim_start().starts_with(['=', '+', '-', '@'])
            && !text.parse().is_ok_and(f64::is_finite));
    if formula { format!("'{text}") } else { text.into() }
}

/// A cell of a Markdown table.
pub fn markdown(text: &str) -> String {
    let escaped = |c: char| if r"\`*_[]<>|&~$".contains(c) { format!("\\{c}") } else { c.into() };
    printable(text).chars().map(escaped).collect()
}

/// Numbers each repeat, as in `red`, `red#2`, so that no column or key hides another.
pub fn distinct(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    let first_free = |name: String| {
        let mut candidates =
            (1..).map(|n| if n == 1 { name.clone() } else { format!("{name}#{n}") });
        candidates.find(|candidate| seen.insert(candidate.clone())).expect("numbers never run out")
    };
    names.into_iter().map(first_free).collect()
}

/// With its middle left out, if it has more than `limit` characters.
pub fn shortened(text: &str, limit: usize) -> String {
    let starts = || text.char_indices().map(|(start, _)| start);
    match (starts().nth(limit), starts().nth(limit / 2), starts().nth_back(limit / 2)) {
        (Some(_), Some(head), Some(tail)) => format!("{}…{}", &text[..head], &text[tail..]),
        _ => text.into(),
    }
}

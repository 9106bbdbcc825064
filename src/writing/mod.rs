//! Results on their way to a person: whole files, tables, charts, and text that stays text.

pub mod atomic;
pub mod chart;
pub mod packed;
pub mod table;
pub mod text;

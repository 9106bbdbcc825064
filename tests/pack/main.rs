//! The feature file, and `engine pack`.

mod arrays;
mod command;
mod feature_file;
mod forms;
mod fuzz;
mod joins;
mod keys;
mod meanings;
mod names;
mod properties;
mod raw_tables;
mod safety;
mod sample;
mod scores;
mod splits;
mod tables;
mod typed;
mod unknowns;
mod warnings;
mod words;

//! The feature file, and `engine pack`.

mod arrays;
mod command;
mod feature_file;
mod fuzz;
mod joins;
mod meanings;
mod properties;
mod sample;
mod tables;
mod warnings;

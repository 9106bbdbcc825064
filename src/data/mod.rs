//! The feature file.

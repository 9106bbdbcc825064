//! Builds a feature file from other formats.

//! Runs a plan on a CUDA card.

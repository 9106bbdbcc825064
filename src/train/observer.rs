//! How a caller hears of a run's progress, and stops it.

use super::{Epoch, Job, Profile, Search};
use crate::plan::{Device, Dtype};
use std::fmt;

pub enum Event<'a> {
    /// Something that may spoil the result.
    Warning(String),
    /// The search has ended so many of its rounds, and may end early.
    Searching {
        done: usize,
        total: usize,
    },
    Searched(&'a Search),
    /// Everything is resolved, and the run is about to begin.
    Prepared {
        job: &'a Job<'a>,
        device: &'a dyn Device,
        operands: Dtype,
    },
    Profiled(Profile),
    /// The run goes on from a checkpoint after this many of all its steps.
    Resumed {
        done: usize,
        total: usize,
    },
    /// It comes about ten times a second. `total` is where this run will stop.
    Steps {
        done: usize,
        total: usize,
    },
    Epoch {
        epoch: &'a Epoch,
        total: usize,
    },
}

/// It is called on the thread that trains.
pub trait Observer {
    fn observe(&mut self, event: Event);

    /// Once this is true, the run saves itself if it has a folder, and fails with [`Cancelled`].
    fn cancelled(&mut self) -> bool {
        false
    }

    fn warn(&mut self, text: String) {
        self.observe(Event::Warning(text));
    }
}

impl<F: FnMut(Event)> Observer for F {
    fn observe(&mut self, event: Event) {
        self(event);
    }
}

#[derive(Debug)]
pub struct Cancelled(pub String);

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Cancelled {}

//! Chooses the settings that no flag gives, by their loss on held-out rows. No test row is read.
//!
//! `candidates` says what is worth trying, `contest` what to try next and what to take, and `bench`
//! trains and judges. A job that does not search still has its inner folds trained here.

mod bench;
mod candidates;
mod contest;
mod record;

pub use bench::Bench;
pub use record::Search;

use super::{Event, Job, Observer, Trained};
use crate::plan::{Device, Dtype};
use anyhow::Result;
use contest::Contest;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// A job after its search.
pub struct Searched<'a> {
    pub job: Job<'a>,
    /// `None` if it did not search.
    pub search: Option<Search>,
    /// The job's own training, if the search has done that already.
    pub trained: Option<Trained>,
}

/// For a run, whose observer hears of the progress and the result, and may cancel.
pub fn search<'a>(
    job: Job<'a>,
    (device, operands): (&dyn Device, Dtype),
    threads: usize,
    observer: &mut dyn Observer,
) -> Result<Searched<'a>> {
    let (stop, rounds, (sender, receiver)) =
        (&AtomicBool::new(false), &AtomicUsize::new(0), mpsc::channel());
    let (searches, has_folds) = (job.spec.settings.search, job.spec.settings.inner_folds > 0);
    let total = 1 + usize::from(searches) * candidates::AXES.len();
    // Only this thread may ask the observer, so it waits while others train.
    let searched = std::thread::scope(|scope| {
        scope.spawn(move || {
            let bench = Bench { device, operands, threads, cancelled: &|| stop.load(Relaxed) };
            sender.send(
                Contest::new(job, true).and_then(|contest| hold(vec![contest], bench, rounds)),
            )
        });
        loop {
            if searches || has_folds {
                observer.observe(Event::Searching { done: rounds.load(Relaxed), total });
            }
            match receiver.recv_timeout(Duration::from_millis(100)) {
                Err(RecvTimeoutError::Timeout) => stop.fetch_or(observer.cancelled(), Relaxed),
                ended => break ended.expect("the search does not panic"),
            };
        }
    })?
    .remove(0);
    if let Some(search) = &searched.search {
        observer.observe(Event::Searched(search));
        search.warning().into_iter().for_each(|text| observer.warn(text));
    }
    Ok(searched)
}

/// For many jobs, whose candidates train in the same stacks.
pub fn search_all<'a>(jobs: Vec<Job<'a>>, bench: Bench) -> Result<Vec<Searched<'a>>> {
    let contests = jobs.into_iter().map(|job| Contest::new(job, false)).collect::<Result<_>>()?;
    hold(contests, bench, &AtomicUsize::new(0))
}

/// `rounds` counts those that have ended.
fn hold<'a>(
    mut contests: Vec<Contest<'a>>,
    bench: Bench,
    rounds: &AtomicUsize,
) -> Result<Vec<Searched<'a>>> {
    loop {
        let entries: Vec<_> = contests.iter_mut().map(Contest::next_round).collect();
        if entries.iter().all(Option::is_none) {
            return contests.into_iter().map(Contest::finish).collect();
        }
        let counts: Vec<_> = entries.iter().map(|own| own.as_ref().map_or(0, Vec::len)).collect();
        let mut tried =
            bench.try_all(entries.into_iter().flatten().flatten().collect())?.into_iter();
        contests
            .iter_mut()
            .zip(counts)
            .for_each(|(contest, count)| contest.record(tried.by_ref().take(count)));
        rounds.fetch_add(1, Relaxed);
    }
}

//! Trains candidates in stacks, and finds each one's loss on rows that it has not learned from.

use crate::cpu;
use crate::host::threads;
use crate::inference::NotFinite;
use crate::metrics::mean;
use crate::plan::{Device, Dtype};
use crate::task::AnswerTally;
use crate::train::judging::{Judge, Judgement};
use crate::train::{Job, Outline, Trained, stacks, train_stack, train_whole};
use anyhow::Result;

/// Where candidates train.
#[derive(Clone, Copy)]
pub struct Bench<'a> {
    pub device: &'a dyn Device,
    pub operands: Dtype,
    /// The host's.
    pub threads: usize,
    pub cancelled: &'a (dyn Fn() -> bool + Sync),
}

/// A job to try, and how.
pub(super) struct Entry<'a> {
    pub job: Job<'a>,
    /// Whether it is small enough to be better off with one thread of the CPU to itself.
    pub is_light: bool,
    /// Whether a run may go on from where its training ends, so that it needs a history.
    pub may_be_the_run: bool,
}

pub(super) struct Tried<'a> {
    /// With its folds, if it has any.
    pub job: Job<'a>,
    /// The job's own training, where it was judged by that.
    pub trained: Option<Trained>,
    /// `None` if it diverged.
    pub losses: Option<Losses>,
}

/// Of each held-out row, after calibration.
pub(super) struct Losses {
    pub task: Vec<f64>,
    /// With the mean squared error of the named concepts.
    pub total: Vec<f64>,
    pub groups: Vec<u64>,
    /// In the task's metric.
    pub score: f64,
}

impl Losses {
    fn of(Judgement { mut outcomes, misfits, .. }: Judgement) -> Self {
        outcomes.calibrate();
        let (mut answers, mut task) = (AnswerTally::new(&outcomes.task), Vec::new());
        let mut weights = vec![0.0; outcomes.task.questions().0];
        for (logits, targets) in outcomes.rows() {
            answers.add(logits, targets);
            outcomes.task.weigh(&outcomes.rarity, targets, &mut weights);
            let weight = mean(weights.iter().filter(|&&own| own > 0.0).map(|&own| own.into()));
            task.push(weight.unwrap_or(0.0) * outcomes.task.row_loss(logits, targets));
        }
        let total = task.iter().zip(misfits).map(|(task, misfit)| task + misfit).collect();
        Self { task, total, score: answers.score(outcomes.task.metric()), groups: outcomes.groups }
    }
}

impl Bench<'_> {
    pub(super) fn try_all<'j>(&self, entries: Vec<Entry<'j>>) -> Result<Vec<Tried<'j>>> {
        let rehearsals: Vec<_> = entries.iter().map(|entry| entry.job.rehearsals()).collect();
        let jobs: Vec<_> = rehearsals.iter().flatten().map(|(job, _)| job).collect();
        let is_side_by_side =
            !self.device.is_remote() && entries.iter().all(|entry| entry.is_light);
        let has_history =
            entries.first().is_some_and(|first| first.may_be_the_run && rehearsals[0].len() == 1);
        let mut trained = self.train_all(&jobs, has_history, is_side_by_side)?.into_iter();
        let gather = |(entry, own): (Entry<'j>, &Vec<(Job, Vec<usize>)>)| {
            let rows: Vec<_> = own.iter().map(|(_, rows)| rows.clone()).collect();
            (entry.job, trained.by_ref().take(own.len()).collect(), rows)
        };
        let gathered: Vec<_> = entries.into_iter().zip(&rehearsals).map(gather).collect();
        self.in_lanes(gathered, is_side_by_side, |device, (job, trained, rows)| {
            judge(job, trained, rows, device)
        })
    }

    /// With `has_history`, the first of `jobs` trains on its own, as a run does.
    fn train_all(
        &self,
        jobs: &[&Job],
        has_history: bool,
        is_side_by_side: bool,
    ) -> Result<Vec<Trained>> {
        let (first, outlines) =
            (usize::from(has_history), threads::map(jobs, self.threads, |job| Outline::of(job)));
        let mut all = stacks(&outlines[first..], self.device.stack_bytes());
        all.iter_mut().flatten().for_each(|place| *place += first);
        all.extend(has_history.then(|| vec![0]));
        // The longest go first, so that no lane is left with one of them at the end.
        let seconds =
            |stack: &Vec<usize>| stack.len() as f64 * outlines[stack[0]].work.seconds_on_cpu(1);
        all.sort_by(|a, b| seconds(b).total_cmp(&seconds(a)));
        let train = |device: &dyn Device, stack: Vec<usize>| {
            let members: Vec<_> = stack.iter().map(|&place| jobs[place]).collect();
            let trained = match has_history && stack == [0] {
                true => vec![train_whole(members[0], device, self.operands, self.cancelled)?],
                false => train_stack(&members, device, self.operands, self.cancelled)?,
            };
            Ok(Vec::from_iter(stack.into_iter().zip(trained)))
        };
        let mut trained: Vec<_> =
            self.in_lanes(all, is_side_by_side, train)?.into_iter().flatten().collect();
        trained.sort_by_key(|(place, _)| *place);
        Ok(trained.into_iter().map(|(_, trained)| trained).collect())
    }

    fn in_lanes<T: Send, R: Send>(
        &self,
        items: Vec<T>,
        is_side_by_side: bool,
        work: impl Fn(&dyn Device, T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        if !is_side_by_side || items.len() == 1 {
            return items.into_iter().map(|item| work(self.device, item)).collect();
        }
        let device = &*cpu::open(Some(1))?;
        threads::map(items, self.threads, |item| work(device, item)).into_iter().collect()
    }
}

fn judge<'j>(
    mut job: Job<'j>,
    mut trained: Vec<Trained>,
    rows: Vec<Vec<usize>>,
    device: &dyn Device,
) -> Result<Tried<'j>> {
    let as_judge = |(trained, rows): (&Trained, Vec<usize>)| {
        Some(Judge { model: job.uncalibrated(trained.weights.clone().ok()?), rows })
    };
    let Some(mut judges) = trained.iter().zip(rows).map(as_judge).collect::<Option<Vec<_>>>()
    else {
        return Ok(Tried { job, trained: None, losses: None });
    };
    let losses = match job.judge(&mut judges, device) {
        Err(error) if error.is::<NotFinite>() => {
            return Ok(Tried { job, trained: None, losses: None });
        }
        judgement => Some(Losses::of(judgement?)).filter(|losses| !losses.task.is_empty()),
    };
    if job.spec.settings.inner_folds > 0 {
        (job.folds, trained) = (judges, Vec::new());
    }
    Ok(Tried { job, trained: trained.pop(), losses })
}

//! Folds.
use super::judging::Judge;
use super::{Job, Observer, Trained, train_stack};
use crate::plan::Dtype;
use crate::settings::Flags;
use anyhow::Result;
pub fn search<'a>(
    job: Job<'a>,
    given: &Flags,
    threads: usize,
    _: &mut dyn Observer,
) -> Result<Job<'a>> {
    Ok(search_all(vec![(job, given)], threads, &|| false)?.remove(0).job)
}
pub struct Searched<'a> {
    pub job: Job<'a>,
    pub trained: Option<Trained>,
}
pub fn search_all<'a>(
    jobs: Vec<(Job<'a>, &Flags)>,
    _: usize,
    cancelled: &(dyn Fn() -> bool + Sync),
) -> Result<Vec<Searched<'a>>> {
    let device = &*crate::cpu::open(Some(1))?;
    let mut all = Vec::new();
    for (job, _) in jobs {
        let mut job = job.with_flags(Flags { search: Some(false), ..job.flags.clone() })?;
        if job.spec.settings.inner_folds > 0 {
            let (jobs, rows): (Vec<_>, Vec<_>) = job.rehearsals().into_iter().unzip();
            for (trained, rows) in
                train_stack(&Vec::from_iter(&jobs), device, Dtype::F32, cancelled)?
                    .into_iter()
                    .zip(rows)
            {
                if let Ok(weights) = trained.weights {
                    let model = job.uncalibrated(weights);
                    job.folds.push(Judge { model, rows });
                }
            }
        }
        all.push(Searched { job, trained: None });
    }
    Ok(all)
}

//! `--erase`: the linear map that takes out of the features all that predicts the named concepts.
//!
//! With C the covariances of the features with the concepts, and P the concepts' least-squares
//! probes, the features' fit on the predicted concepts is `x·P·(CᵀP)⁻¹·Cᵀ`. What is left of the
//! features after that fit has no covariance with any concept.

use super::Job;
use super::feeder::Feeder;
use crate::inference::RowLabels;
use crate::metrics::solve_ridge;
use crate::model::Weights;
use crate::model::constraint_states::{ERASE_COVARIANCES, ERASE_FIT};
use anyhow::{Context, Result, ensure};
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};

/// The features' covariance takes 8 bytes for each pair of them.
const MOST_FEATURES: usize = 8192;
const BLOCK_ROWS: usize = 512;
/// Shares of the mean variance. The second lets concepts be redundant, as those of a group are.
const PROBE_RIDGE: f64 = 1e-3;
const FIT_RIDGE: f64 = 1e-4;

/// The states that hold the map.
pub(super) fn erasure(job: &Job, feeder: &Feeder) -> Result<Weights> {
    let (width, named) = (job.spec.features, job.spec.named());
    ensure!(
        width <= MOST_FEATURES,
        "--erase takes up to {MOST_FEATURES} features, and there are {width}"
    );
    let (covariance, cross) = moments(job, feeder);
    let solve = |mut gram: Mat<f64>, share: f64, right: &Mat<f64>| {
        let ridge =
            share * (0..gram.nrows()).map(|i| gram[(i, i)]).sum::<f64>() / gram.nrows() as f64;
        (0..gram.nrows()).for_each(|i| gram[(i, i)] += ridge);
        solve_ridge(gram, 0.0, right).context("--erase cannot fit the concepts: try --normalize")
    };
    let probes = solve(covariance, PROBE_RIDGE, &cross)?;
    let mut overlaps = Mat::zeros(named, named);
    matmul(&mut overlaps, Accum::Replace, cross.transpose(), &probes, 1.0, Par::Seq);
    let fit = solve(overlaps, FIT_RIDGE, &probes.transpose().to_owned())?;
    let state = |(name, matrix): (&str, Mat<f64>)| {
        (name.into(), matrix.row_iter().flat_map(|row| row.iter().map(|&x| x as f32)).collect())
    };
    Ok([(ERASE_COVARIANCES, cross), (ERASE_FIT, fit)].map(state).into())
}

/// The covariances of the features with each other, and with each concept where that is known.
fn moments(job: &Job, feeder: &Feeder) -> (Mat<f64>, Mat<f64>) {
    let (rows, width, named) = (&job.splits.train, job.spec.features, job.spec.named());
    let (mut labels, mut features) = (RowLabels::new(&job.data, &job.spec), vec![0.0; width]);
    let (mut centre, mut sums, mut known) =
        (vec![0.0; width], vec![0.0; named], vec![0.0f64; named]);
    for &row in rows {
        feeder.features_into(row, &mut features);
        centre
            .iter_mut()
            .zip(&features)
            .for_each(|(mean, &x)| *mean += f64::from(x) / rows.len() as f64);
        for (concept, &label) in
            labels.read(row).named.iter().enumerate().filter(|(_, l)| !l.is_nan())
        {
            sums[concept] += f64::from(label);
            known[concept] += 1.0;
        }
    }
    let (mut covariance, mut cross) = (Mat::zeros(width, width), Mat::zeros(width, named));
    for block in rows.chunks(BLOCK_ROWS) {
        // Each row is a column here, since faer stores columns together.
        let (mut x, mut c) = (Mat::zeros(width, block.len()), Mat::zeros(named, block.len()));
        for (index, &row) in block.iter().enumerate() {
            feeder.features_into(row, &mut features);
            (0..width).for_each(|i| x[(i, index)] = f64::from(features[i]) - centre[i]);
            for (i, &label) in
                labels.read(row).named.iter().enumerate().filter(|(_, l)| !l.is_nan())
            {
                c[(i, index)] = (f64::from(label) - sums[i] / known[i]) / known[i];
            }
        }
        matmul(&mut covariance, Accum::Add, &x, x.transpose(), 1.0 / rows.len() as f64, Par::Seq);
        matmul(&mut cross, Accum::Add, &x, c.transpose(), 1.0, Par::Seq);
    }
    (covariance, cross)
}

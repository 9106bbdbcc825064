//! Works out what a model keeps of its training rows.

use super::{Applied, Detail, RowLabels, Rows};
use crate::data::Dataset;
use crate::metrics::{Errors, Linear, LogisticFit, ProbeFit, solve_ridge};
use crate::model::{Network, Spec, Topic, TrainingSummary};
use anyhow::Result;
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};
use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The rows that say how the unsupervised concepts move with the named ones, and the most named
/// ones that they can say it of.
const CARRYING_ROWS: usize = 2048;
/// As a share of the named concepts' mean variance.
const CARRYING_RIDGE: f64 = 0.01;
/// A what-if gives a concept a value that the model's own may seldom reach. Counting this share of
/// each concept's squared error as variance keeps a badly learned one from carrying the others far.
const CARRYING_DOUBT: f64 = 0.25;
const MOST_PATTERNS: usize = 32;

impl<'a> Applied<'a> {
    /// Without the head, which takes long and needs no model: see [`true_concepts_head`]. The
    /// unsupervised concepts are not described yet.
    pub fn summarise(self, rows: &[usize]) -> Result<TrainingSummary> {
        let (file, spec, topics) = (self.file, &self.model.spec, self.model.topics());
        let widths = [spec.concepts(), spec.concepts(), Network::new(spec).context_width()];
        let [mut concepts, mut active, mut context] = widths.map(|width| vec![0.0; width]);
        let is_probed = spec.named() == 0 && spec.concepts() > 0 && file.named() > 0;
        let mut probe = is_probed.then(|| ProbeFit::new(file.named(), spec.concepts()));
        let (mut labels, mut misfits) =
            (RowLabels::new(file, spec), vec![Errors::default(); spec.named()]);
        let (mut sampled, mut sample) =
            ((0..rows.len().div_ceil(CARRYING_ROWS)).cycle(), Vec::new());
        Self::new(self.model, file, self.device).run(rows, Detail::Context, |row, own| {
            concepts.iter_mut().zip(own.concepts).for_each(|(sum, &x)| *sum += f64::from(x));
            active.iter_mut().zip(own.concepts).for_each(|(sum, &x)| *sum += f64::from(x != 0.0));
            context.iter_mut().zip(own.context).for_each(|(sum, &x)| *sum += f64::from(x));
            probe.iter_mut().for_each(|fit| fit.add(&labels.read(row).concepts, own.concepts));
            if sampled.next() == Some(0) {
                let pairs = own.concepts.iter().zip(&labels.read(row).named);
                misfits
                    .iter_mut()
                    .zip(pairs)
                    .for_each(|(errors, (&x, &label))| errors.add(x, label));
                sample.push((own.concepts.to_vec(), labels.named.clone()));
            }
            Ok(())
        })?;
        let means =
            |sums: Vec<f64>| sums.iter().map(|sum| (sum / rows.len() as f64) as f32).collect();
        let [concepts, active, context]: [Vec<f32>; 3] = [concepts, active, context].map(means);
        let (values, labels): (Vec<_>, Vec<_>) = sample.into_iter().unzip();
        let misfits: Vec<_> =
            misfits.iter().map(|errors| errors.rmse().unwrap_or(0.5) as f32).collect();
        Ok(TrainingSummary {
            carried: carried(&values, &concepts, &misfits).unwrap_or_default(),
            concepts,
            context,
            active,
            head: None,
            probe: probe.map(ProbeFit::solve),
            misfits,
            patterns: topics.iter().map(|topic| patterns(spec, topic, &labels)).collect(),
            descriptions: vec![Vec::new(); spec.settings.unsupervised],
        })
    }

    /// The model's own. One from before models had it gets it from its training file, and from
    /// other data only the means, since nothing may be scored on the rows that it was fitted to.
    pub fn training_summary(self, rows: &Rows) -> Result<Cow<'a, TrainingSummary>> {
        Ok(match &self.model.provenance.training {
            Some(own) => Cow::Borrowed(own),
            None if rows.training.is_empty() => {
                Cow::Owned(TrainingSummary { probe: None, ..self.summarise(&rows.scored)? })
            }
            None => Cow::Owned(TrainingSummary {
                head: true_concepts_head(self.file, &self.model.spec, &rows.training),
                ..self.summarise(&rows.training)?
            }),
        })
    }
}

/// `None` if none of `rows` has both a concept label and a target.
pub fn true_concepts_head(file: &Dataset, spec: &Spec, rows: &[usize]) -> Option<Linear> {
    let (mut labels, mut fit) = (RowLabels::new(file, spec), LogisticFit::default());
    for &row in rows {
        let labels = labels.read(row);
        fit.add(&labels.named, &labels.targets);
    }
    let head =
        fit.solve(spec.outputs(), |logits, counts| spec.task.loss_and_slopes(logits, counts))?;
    Some(head.rescaled(spec.task.unit().scale as f32, spec.task.unit().shift as f32))
}

/// The ridge regression of the unsupervised concepts on the named ones, over these rows of both.
fn carried(rows: &[Vec<f32>], means: &[f32], misfits: &[f32]) -> Option<Vec<f32>> {
    let named = Some(misfits.len())
        .filter(|&named| (1..CARRYING_ROWS).contains(&named) && named < means.len())?;
    let centred =
        Mat::from_fn(means.len(), rows.len(), |d, row| f64::from(rows[row][d] - means[d]));
    let mut products = Mat::zeros(named, means.len());
    matmul(
        &mut products,
        Accum::Replace,
        centred.subrows(0, named),
        centred.transpose(),
        1.0,
        Par::Seq,
    );
    let (mut gram, right) =
        (products.subcols(0, named).to_owned(), products.subcols(named, means.len() - named));
    let ridge = CARRYING_RIDGE * (0..named).map(|d| gram[(d, d)]).sum::<f64>() / named as f64;
    for (d, &misfit) in misfits.iter().enumerate() {
        gram[(d, d)] += ridge + CARRYING_DOUBT * rows.len() as f64 * f64::from(misfit).powi(2);
    }
    let solved = solve_ridge(gram, 0.0, &right.to_owned())?;
    Some(solved.row_iter().flat_map(|row| row.iter().map(|&x| x as f32)).collect())
}

/// See [`TrainingSummary::patterns`]. One that a single row has would say something of that row.
fn patterns(spec: &Spec, topic: &Topic, rows: &[Vec<f32>]) -> Vec<Vec<usize>> {
    if topic.members.len() == 1 || topic.is_categorical(spec) {
        return Vec::new();
    }
    let (members, mut counts) = (topic.members.iter().copied(), BTreeMap::<Vec<_>, usize>::new());
    for labels in rows.iter().filter(|labels| members.clone().all(|d| !labels[d].is_nan())) {
        *counts.entry(members.clone().filter(|&d| labels[d] > 0.5).collect()).or_default() += 1;
    }
    let mut common: Vec<_> = counts.into_iter().filter(|&(_, count)| count > 1).collect();
    common.sort_by_key(|&(_, count)| Reverse(count));
    common.into_iter().take(MOST_PATTERNS).map(|(on, _)| on).collect()
}

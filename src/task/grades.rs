//! Grades in an order. One logit f is cut at rising thresholds: `P(grade > k) = σ(f − cut[k])`.
//! Its targets are one-hot, as those of classes are.
//!
//! Training keeps the cuts that give the grades' own rates, and learns only f. Calibration then
//! fits the cuts, and the scale of f.

use super::answers::Sums;
use super::claims::Claims;
use super::classes::{self, Classes, class_of, mutual_information};
use super::labels::softplus;
use super::{
    Answer, AnswerScores, Decision, Doubt, Kind, Line, Outcomes, Possible, Rarity, Smoothing,
    Stored, Task, TaskName,
};
use crate::graph::{Function, Shape, Tensor};
use crate::host::vectors::{add_multiple, dot};
use crate::metrics::{GradeScores, Metric, TargetCounts, argmax, minimise};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Stands for the missing cut below the first grade, and above the last.
const FAR: f64 = 1e4;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Grades {
    /// What each grade stands for.
    numbers: Vec<f32>,
    /// One between each two.
    cuts: Vec<f64>,
}

impl From<Grades> for Task {
    fn from(grades: Grades) -> Self {
        Self { outputs: 1, classes: grades.numbers.len(), kind: Arc::new(grades) }
    }
}

impl Grades {
    /// With the cuts at which a logit of 0 gives each grade its share of the rows.
    pub fn with_counts(counts: &[f32], numbers: Vec<f32>) -> Self {
        let rows = |counts: &[f32]| counts.iter().map(|&count| f64::from(count) + 0.5).sum::<f64>();
        let cut = |grade: usize| (rows(&counts[..grade]) / rows(&counts[grade..])).ln();
        Self { numbers, cuts: (1..counts.len()).map(cut).collect() }
    }

    pub fn are_in_order(&self) -> bool {
        self.cuts.len() + 1 == self.numbers.len() && self.cuts.is_sorted_by(|a, b| a < b)
    }

    fn as_classes(&self) -> Classes {
        Classes(self.numbers.len())
    }

    /// The cuts below and above a grade.
    fn ends(&self, grade: usize) -> [f64; 2] {
        let below = grade.checked_sub(1).map_or(-FAR, |cut| self.cuts[cut]);
        [below, self.cuts.get(grade).copied().unwrap_or(FAR)]
    }

    /// Minus the logarithm of a grade's probability, and its slopes by the two cuts. The slope by
    /// `logit` is minus their sum.
    fn surprise(&self, logit: f64, grade: usize) -> (f64, [f64; 2]) {
        let ([below, above], sigmoid) = (self.ends(grade), |x: f64| (x - softplus(x)).exp());
        let loss =
            softplus(below - logit) + softplus(logit - above) - (-(below - above).exp_m1()).ln();
        let narrowness = (above - below).exp_m1().recip();
        (loss, [sigmoid(below - logit) + narrowness, -sigmoid(logit - above) - narrowness])
    }

    /// The logits that would give classes the same probabilities.
    fn class_logits(&self, logits: &[f32]) -> Vec<f32> {
        let logit = f64::from(logits[0]).clamp(-FAR / 2.0, FAR / 2.0);
        (0..self.numbers.len()).map(|grade| -self.surprise(logit, grade).0 as f32).collect()
    }

    /// From the first cut, and then the logarithm of each gap, which keeps the cuts in order.
    fn with_gaps(&self, gaps: &[f64]) -> Self {
        let next = |cut: &mut f64, gap: &f64| Some(std::mem::replace(cut, *cut + gap.exp()));
        let cuts = gaps[1..].iter().chain(&[0.0]).scan(gaps[0], next).collect();
        Self { numbers: self.numbers.clone(), cuts }
    }
}

/// A row of constants.
fn row_of(values: impl ExactSizeIterator<Item = f64>) -> Tensor {
    let shape = Shape::new(1, values.len());
    let placed = |(column, value)| {
        Tensor::assemble(shape, &[Tensor::constant(value, Shape::SCALAR).at((0, column))])
    };
    values.enumerate().map(placed).reduce(|sum, next| sum + next).expect("there is a grade")
}

impl Kind for Grades {
    fn stored(&self) -> Stored {
        Stored { outputs: 1, grades: Some(self.clone()), ..Stored::default() }
    }

    fn name(&self) -> TaskName {
        TaskName::Ordinal
    }

    fn words(&self) -> [&'static str; 2] {
        ["grade", "grades"]
    }

    fn output_name(&self) -> &'static str {
        "lean to a higher grade"
    }

    fn metric(&self) -> Metric {
        Metric::Rmse
    }

    fn questions(&self) -> (usize, usize) {
        self.as_classes().questions()
    }

    fn options(&self, targets: &[f32]) -> Vec<f32> {
        self.as_classes().options(targets)
    }

    fn recorded(&self, targets: &[f32]) -> Option<f32> {
        class_of(targets).map(|grade| self.numbers[grade])
    }

    fn fitted(&self, targets: &mut dyn Iterator<Item = Vec<f32>>) -> Option<Task> {
        let mut counts = vec![0.0; self.numbers.len()];
        targets.filter_map(|one_hot| class_of(&one_hot)).for_each(|grade| counts[grade] += 1.0);
        Some(Self::with_counts(&counts, self.numbers.clone()).into())
    }

    fn lesson_width(&self) -> usize {
        2
    }

    fn teach(&self, targets: &[f32], _: &Smoothing, lesson: &mut [f32]) {
        let [below, above] = self.ends(class_of(targets).unwrap_or(0));
        lesson.copy_from_slice(&[below as f32, -above as f32]);
    }

    /// The log-loss, less a part that the logit does not change.
    fn loss(&self, logits: &Tensor, lessons: &Tensor) -> Tensor {
        let both =
            Tensor::assemble(lessons.shape(), &[(logits * -1.0).at((0, 0)), logits.at((0, 1))]);
        (both + lessons).apply(Function::Softplus).row_sums()
    }

    fn loss_and_slopes(&self, logits: &mut [f64], [_, on]: &TargetCounts) -> f64 {
        let (mut total, logit) = (0.0, std::mem::take(&mut logits[0]));
        for (grade, &rows) in on.iter().enumerate().filter(|(_, rows)| **rows > 0.0) {
            let (loss, [by_below, by_above]) = self.surprise(logit, grade);
            total += f64::from(rows) * loss;
            logits[0] -= f64::from(rows) * (by_below + by_above);
        }
        total
    }

    fn weigh(&self, rarity: &Rarity, targets: &[f32], out: &mut [f32]) {
        self.as_classes().weigh(rarity, targets, out);
    }

    /// Each number has a standard normal prior around what training used, so that a grade without
    /// held-out rows keeps some probability.
    fn calibrate(&self, outcomes: &Outcomes) -> (Vec<Line>, Option<Task>) {
        let Some(&first) = self.cuts.first() else { return (vec![Line::SAME], None) };
        let gaps = self.cuts.windows(2).map(|pair| (pair[1] - pair[0]).ln());
        let prior: Vec<_> = [0.0, first].into_iter().chain(gaps).collect();
        let objective = |point: &[f64]| {
            let (scale, grades) = (point[0].exp(), self.with_gaps(&point[1..]));
            let mut slopes = point.to_vec();
            add_multiple(&mut slopes, &prior, -1.0);
            // A grade's two cuts are at its own place in this list, and at the next.
            let (mut total, mut by_cut) = (0.5 * dot(&slopes, &slopes), vec![0.0; point.len() + 1]);
            for (logits, one_hot) in outcomes.rows() {
                let Some(grade) = class_of(one_hot) else { continue };
                let weight = f64::from(classes::row_weight(&outcomes.rarity, one_hot));
                let logit = scale * f64::from(logits[0]);
                let (loss, by_ends) = grades.surprise(logit, grade);
                total += weight * loss;
                slopes[0] -= weight * logit * (by_ends[0] + by_ends[1]);
                add_multiple(&mut by_cut[grade..], &by_ends, weight);
            }
            // A gap moves every cut above it.
            for place in 1..point.len() {
                let rate = if place == 1 { 1.0 } else { point[place].exp() };
                slopes[place] += rate * by_cut[place..point.len()].iter().sum::<f64>();
            }
            (total, slopes)
        };
        let point = minimise(prior.clone(), 100, objective);
        (vec![Line { scale: point[0].exp(), shift: 0.0 }], Some(self.with_gaps(&point[1..]).into()))
    }

    fn needs_calibration(&self) -> bool {
        true
    }

    fn answer(&self, logits: &[f32]) -> Answer {
        let probabilities: Vec<_> = self.class_logits(logits).iter().map(|x| x.exp()).collect();
        let (best, estimate) = (argmax(&probabilities), Some(dot(&probabilities, &self.numbers)));
        Answer { estimate, ..classes::answer(probabilities, best) }
    }

    fn link(&self, logits: &Tensor, _: Option<&[f32]>) -> Vec<(&'static str, Tensor)> {
        let [at_least, above] = [0, 1].map(|end| {
            let cuts = row_of((0..self.numbers.len()).map(|grade| self.ends(grade)[end]));
            (logits - cuts).apply(Function::Sigmoid)
        });
        let probabilities = at_least - above;
        let expected = (&probabilities * row_of(self.numbers.iter().map(|&x| x.into()))).row_sums();
        vec![("probabilities", probabilities), ("prediction", expected)]
    }

    fn headings(&self, names: &[String]) -> Vec<String> {
        self.as_classes().headings(names)
    }

    fn decision<'a>(&self, answer: &'a Answer, names: &'a [String]) -> Option<Decision<'a>> {
        self.as_classes().decision(answer, names)
    }

    fn direction(&self, grade: usize) -> (usize, f32) {
        (0, 2.0 * grade as f32 / self.cuts.len().max(1) as f32 - 1.0)
    }

    fn information(&self, cases: &[(f32, &[f32])]) -> f32 {
        mutual_information(cases.iter().map(|&(chance, f)| (chance, self.answer(f).probabilities)))
    }

    fn doubts(&self, logits: &[f32], targets: &[f32], error: f32) -> Vec<Doubt> {
        self.as_classes().doubts(&self.class_logits(logits), targets, error)
    }

    fn cases(&self) -> usize {
        self.numbers.len()
    }

    fn surprises(&self, logits: &[f32], targets: &[f32]) -> Vec<(usize, f32)> {
        self.as_classes().surprises(&self.class_logits(logits), targets)
    }

    /// With every grade between two that are possible.
    fn possible(&self, logits: &[f32], limits: &[f32]) -> Possible {
        let alone = self.as_classes().possible(&self.class_logits(logits), limits);
        let (first, last) = (alone.classes[0], alone.classes[alone.classes.len() - 1]);
        let expected = self.answer(logits).estimate.expect("grades have an estimate");
        let interval = Some([self.numbers[first].min(expected), self.numbers[last].max(expected)]);
        Possible { classes: (first..=last).collect(), interval, ..alone }
    }

    fn covered(&self, possible: &Possible, targets: &[f32]) -> Vec<(usize, bool)> {
        self.as_classes().covered(possible, targets)
    }

    fn count(&self, sums: &mut Sums, logits: &[f32], targets: &[f32]) {
        let (Some(grade), answer) = (class_of(targets), self.answer(logits)) else { return };
        self.as_classes().count(sums, &answer.probabilities, targets);
        sums.errors[0].add(answer.estimate.expect("grades have one"), self.numbers[grade]);
        sums.errors[1].add(answer.best as f32, grade as f32);
    }

    fn score(&self, sums: &Sums) -> AnswerScores {
        let as_classes = self.as_classes().score(sums);
        let accuracy = as_classes.own.headline();
        let (error, quadratic_kappa) = (accuracy.map(|x| 1.0 - x), sums.errors[1].agreement());
        AnswerScores {
            own: sums.errors[0].scores(Some(GradeScores { accuracy, error, quadratic_kappa })),
            constant_guess: sums.errors[0].constant_rmse(),
            balanced_guess: None,
            ..as_classes
        }
    }

    fn claim(&self, claims: &mut Claims, logits: &[f32], targets: &[f32]) {
        self.as_classes().claim(claims, &self.class_logits(logits), targets);
    }
}

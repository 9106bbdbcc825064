//! Every score of a model on some rows of a file.

use super::coverage::CoverageTally;
use super::{Applied, Detail, RowLabels, Rows};
use crate::data::Scale;
use crate::metrics::{
    BestMatches, ClassScore, ConceptScores, ConceptTally, GroupTally, Mean, Scores,
    explanation_size, mean,
};
use crate::task::{AnswerTally, ClaimTally};
use anyhow::Result;

impl Applied<'_> {
    /// The task's scores follow any corrections; the concepts' scores stay those of the model's own values.
    pub fn evaluate(self, chosen: &Rows) -> Result<Scores> {
        let (Self { model, file, .. }, spec, rows) = (self, &self.model.spec, &chosen.scored);
        let may_probe = spec.named() == 0 && file.named() > 0 && file.named() == spec.file_concepts;
        let summary = may_probe.then(|| self.training_summary(chosen)).transpose()?;
        let probe = summary.as_ref().and_then(|summary| summary.probe.as_ref());
        let mut labels = RowLabels::new(file, spec);
        let (mut answers, mut claims) = (AnswerTally::new(&spec.task), ClaimTally::new(&spec.task));
        let mut concepts =
            ConceptTally::new(if probe.is_some() { file.named() } else { spec.named() });
        let (mut matches, mut wrong_rows) = (BestMatches::default(), 0);
        let [mut sizes, mut stabilities] = [Mean::default(); 2];
        let (limits, mut coverage) = (self.limits()?, CoverageTally::default());
        let topics: Vec<_> =
            model.topics().into_iter().filter(|topic| topic.is_categorical(spec)).collect();
        let mut groups: Vec<_> =
            topics.iter().map(|topic| GroupTally::new(&topic.members)).collect();
        self.run(rows, Detail::Scores, |row, own| {
            let labels = labels.read(row);
            answers.add(own.logits, &labels.targets);
            claims.add(own.logits, &labels.targets);
            wrong_rows += usize::from(!spec.task.is_right(own.logits, &labels.targets));
            if let Some(limits) = &limits {
                let possible = spec.task.possible(own.logits, limits);
                coverage.add(&spec.task, &possible, &labels.targets, own.unusual);
            }
            groups.iter_mut().for_each(|group| group.add(own.concepts, &labels.named));
            match probe {
                Some(probe) => concepts.add(&probe.apply(own.concepts), &labels.concepts),
                None => concepts.add(own.concepts, &labels.named),
            }
            if file.named() > 0 {
                matches.add(&labels.concepts, own.concepts);
            }
            if !own.contributions.is_empty() {
                sizes.push(explanation_size(own.contributions) as f64);
            }
            own.stability.iter().for_each(|&stability| stabilities.push(stability.into()));
            Ok(())
        })?;

        let concept_name = |concept: usize| match (probe, file.concept_names()) {
            (None, _) => model.concept_name(concept),
            (Some(_), Some(names)) => names[concept].clone(),
            (Some(_), None) => format!("concept_{concept}"),
        };
        let describe = |concept: usize| {
            let of_column = || spec.scales.get(concept).copied().unwrap_or(Scale::UNIT);
            let scale = if probe.is_some() { of_column() } else { spec.scale_of(concept) };
            (concept_name(concept), scale.is_graded().then(|| scale.span().into()))
        };
        let per_group =
            groups.iter().zip(&topics).map(|(group, topic)| group.score(topic.name.clone()));
        let own_unit = |column: usize| spec.concept_columns.binary_search(&column).ok();
        let columns: Vec<_> = (0..file.named()).collect();
        let withheld: Vec<_> =
            (0..file.named()).filter(|&column| own_unit(column).is_none()).collect();
        let mut claims = claims.finish();
        let (mut per_class, scores) =
            (claims.per_class(&answers, &model.output_names()), answers.scores());
        for (class, score) in per_class.iter_mut().enumerate() {
            score.coverage = coverage.by_class.get(&class).and_then(|own| own.value());
        }
        // A model that does not say which class is positive gets the rarer of those that are scored.
        let rarer = || usize::from(per_class[1].rows <= per_class[0].rows);
        let positive =
            spec.task.has_positive_class().then(|| model.provenance.positive.unwrap_or_else(rarer));
        let ranked = positive.map_or(&per_class[..], |class| &per_class[class..=class]);
        let overall = |score: fn(&ClassScore) -> _| mean(ranked.iter().filter_map(score));
        Ok(Scores {
            rows: rows.len(),
            wrong_rows: spec.task.has_classes().then_some(wrong_rows),
            positive_class: positive.map(|class| model.class_name(class)),
            coverage: coverage.covered.value(),
            answered: self.coverage.and(coverage.answered.value()),
            task: scores.own,
            constant_guess: scores.constant_guess,
            balanced_accuracy: scores.balanced_accuracy,
            macro_f1: answers.macro_f1(),
            roc_auc: overall(|class| class.roc_auc),
            average_precision: overall(|class| class.average_precision),
            nll: claims.losses.value(),
            ece: claims.ece(),
            reliability: claims.reliability(),
            overconfidence: claims.excess.value(),
            explanation_size: sizes.value(),
            per_class,
            concepts: match file.named() {
                0 => ConceptScores::default(),
                _ => ConceptScores { per_group: per_group.collect(), ..concepts.scores(describe) },
            },
            concepts_probed: probe.is_some(),
            r2: matches.mean_square(&columns, 0..spec.concepts(), own_unit),
            withheld_r2: matches.mean_square(&withheld, spec.named()..spec.concepts(), own_unit),
            stability: stabilities.value(),
        })
    }
}

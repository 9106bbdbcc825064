//! Steps, epochs and the choice of the epoch to keep.

use super::batches::Batches;
use super::feeder::Feeder;
use super::progress::{Diverged, Epoch, Progress};
use crate::data::{Dataset, Splits};
use crate::graph::{Change, Shape, Step, Tensor};
use crate::inference::{Forward, Prediction, RowLabels};
use crate::metrics::{ConceptTally, TaskTally};
use crate::model::{
    Batch, Model, Network, Spec, Stage, TensorFile, Weights, inputs, rates, states, training_step,
};
use crate::plan::{Device, Dtype, Options, Session, compile};
use crate::settings::{Flags, Keep, Problem};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// How long the host feeds steps before it waits for the device and looks at the loss.
const STRETCH: Duration = Duration::from_millis(100);

const VALIDATE: Forward = Forward { plan: 0 };
const SET_ASIDE: usize = 1;
/// A plan follows for each stage and each batch size.
const FIRST_TRAINING_PLAN: usize = 2;
const WEIGHTS_NOT_FINITE: &str = "kept.refused";

/// What to train, and on which rows.
pub struct Job<'a> {
    pub file: &'a Dataset<'a>,
    pub splits: Splits,
    pub spec: Spec,
    /// A model, or bare weights, to start from.
    pub init: Option<PathBuf>,
}

impl<'a> Job<'a> {
    pub fn new(file: &'a Dataset<'a>, flags: &Flags) -> Result<Self> {
        let path = file.path().display();
        let task = file.task().with_context(|| format!("{path} has no `labels` to train on"))?;
        let splits = file.split(flags.seed.unwrap_or(0));
        let train_rows = splits.train.len();
        ensure!(
            train_rows >= 2,
            "training needs two rows whose `split` is 0, and {path} has {train_rows}"
        );
        let problem = Problem { train_rows, features: file.width(), concepts: file.named(), task };
        Ok(Self { file, splits, spec: Spec::new(flags.resolve(problem)?, problem), init: None })
    }

    /// Trains to the end, writing nothing.
    pub fn fit(&self, device: &dyn Device, operands: Dtype) -> Result<Model> {
        let mut trainer = Trainer::new(self, device, operands)?;
        while trainer.step() < trainer.total_steps() {
            trainer.advance(usize::MAX)?;
        }
        trainer.kept_model()?.context("no epoch was kept")
    }
}

pub struct Trainer<'a> {
    job: &'a Job<'a>,
    network: Network,
    pub(super) session: Session,
    batches: Batches,
    feeder: Feeder<'a>,
    pub(super) progress: Progress,
}

fn kept(name: &str) -> String {
    format!("kept.{name}")
}

impl<'a> Trainer<'a> {
    pub fn new(job: &'a Job, device: &dyn Device, operands: Dtype) -> Result<Self> {
        let (network, settings) = (Network::new(&job.spec), &job.spec.settings);
        let batches = Batches::new(&job.splits.train, settings);
        let mut steps = vec![Forward::step(&network, false), set_aside_step(&network)];
        for &stage in Stage::all(settings) {
            let step = |rows| {
                training_step(
                    &network,
                    &Batch::fed(&network, rows, stage),
                    stage,
                    operands == Dtype::F16,
                )
            };
            steps.extend(batches.sizes().into_iter().map(step));
        }
        let compiled = compile(&steps, Options::new(operands));
        compiled
            .check_fit(device)
            .with_context(|| format!("the model is too large: lower {}", size_flags(&job.spec)))?;
        let session = Session::new(device, compiled)?;
        let feeder = Feeder::new(job.file, &job.spec, &job.splits.train);
        let mut trainer =
            Self { job, network, session, batches, feeder, progress: Progress::default() };
        match &job.init {
            Some(path) => trainer
                .start_from(path)
                .with_context(|| format!("cannot start from {}", path.display()))?,
            None => (trainer.network.parameters.iter()).try_for_each(|p| {
                trainer.session.set_state(p.name(), &p.initial_values(settings.seed))
            })?,
        }
        Ok(trainer)
    }

    fn start_from(&mut self, run: &Path) -> Result<()> {
        let mut weights = TensorFile::open(&Model::path_in(run))?.weights(&self.network)?;
        self.feeder
            .scale
            .iter()
            .for_each(|scale| scale.inverse().fold_into(&mut weights, &self.network));
        weights.iter().try_for_each(|(name, values)| self.session.set_state(name, values))
    }

    pub fn job(&self) -> &'a Job<'a> {
        self.job
    }

    pub fn step(&self) -> usize {
        self.progress.step
    }

    pub fn total_epochs(&self) -> usize {
        Stage::all(&self.job.spec.settings).len() * self.job.spec.settings.epochs
    }

    pub fn total_steps(&self) -> usize {
        self.total_epochs() * self.batches.per_epoch()
    }

    pub fn history(&self) -> &[Epoch] {
        &self.progress.history
    }

    /// Trains for a moment, and never past an epoch's end or step `limit`. Where it pauses changes
    /// no bit of the result. Fails with [`Diverged`] if the numbers stop being finite.
    pub fn advance(&mut self, limit: usize) -> Result<()> {
        let (start, first) = (Instant::now(), self.step());
        let epoch_end = (first + 1).next_multiple_of(self.batches.per_epoch());
        let mut step = first;
        while step < epoch_end.min(limit) && (step == first || start.elapsed() < STRETCH) {
            let plan = self.feed(step);
            self.session.run(plan)?;
            step += 1;
        }
        self.progress.step = first + self.steps_taken(step - first)?;
        if !self.session.state(states::LOSS_SUMS[0])?[0].is_finite() {
            return Err(self.diverged().into());
        }
        self.progress.seconds += start.elapsed().as_secs_f64();
        if self.step() == epoch_end { self.close_epoch() } else { Ok(()) }
    }

    /// Fills the inputs of a step, and returns its plan.
    pub(super) fn feed(&mut self, step: usize) -> usize {
        let settings = &self.job.spec.settings;
        let (stage, step_in_stage) = self.stage_of(step);
        let (sizes, loss_scale) = (self.batches.sizes(), self.loss_scale(step));
        let rates = rates(settings, self.learning_rate(step), step_in_stage + 1, loss_scale);
        let rows = self.batches.of_step(step);
        let plan = FIRST_TRAINING_PLAN + stage * sizes.len() + usize::from(rows.len() != sizes[0]);
        self.feeder.fill(&mut self.session, plan, rows, Stage::all(settings)[stage], step);
        for (name, values) in
            [(inputs::RATES, &rates[..]), (inputs::LOSS_SCALE, &[loss_scale as f32])]
        {
            self.session
                .input(plan, name)
                .into_iter()
                .for_each(|input| input.copy_from_slice(values));
        }
        plan
    }

    /// The index of a step's stage, and the steps of that stage before it.
    fn stage_of(&self, step: usize) -> (usize, usize) {
        let per_stage = self.job.spec.settings.epochs * self.batches.per_epoch();
        (step / per_stage, step % per_stage)
    }

    fn learning_rate(&self, step: usize) -> f64 {
        let settings = &self.job.spec.settings;
        let epochs_done = self.stage_of(step).1 as f64 / self.batches.per_epoch() as f64;
        settings.lr * settings.schedule.factor(epochs_done, settings.epochs)
    }

    fn scales_loss(&self) -> bool {
        self.session.compiled().program.operands == Dtype::F16
    }

    fn loss_scale(&self, step: usize) -> f64 {
        if self.scales_loss() { self.progress.loss_scale.at(step) } else { 1.0 }
    }

    /// After an overflow the device ignores every step, so the host goes back to the one that
    /// failed and runs it again at half the scale.
    fn steps_taken(&mut self, started: usize) -> Result<usize> {
        if !self.scales_loss() {
            return Ok(started);
        }
        let taken = self.session.state(states::STEPS_TAKEN)?[0] as usize;
        self.session.set_state(states::STEPS_TAKEN, &[0.0])?;
        if taken < started {
            let lower = self.progress.loss_scale.after_overflow(self.step() + taken);
            self.progress.loss_scale = lower.ok_or_else(|| self.diverged())?;
            self.session.set_state(states::OVERFLOW, &[0.0])?;
        }
        Ok(taken)
    }

    fn diverged(&self) -> Diverged {
        let settings = &self.job.spec.settings;
        let mut advice = format!("try a lower --lr than {}", settings.lr);
        if !settings.normalize {
            advice += ", or --normalize if the features are large";
        }
        if self.scales_loss() {
            advice += ", or --precision f32, since f16 ends at 65504";
        }
        Diverged { epoch: self.history().len() + 1, advice }
    }

    /// Scores the steps since the last whole epoch as if they were one, so that they can be kept.
    pub(super) fn close_partial_epoch(&mut self) -> Result<()> {
        if self.step().is_multiple_of(self.batches.per_epoch()) {
            Ok(())
        } else {
            self.close_epoch()
        }
    }

    fn close_epoch(&mut self) -> Result<()> {
        let (start, last_step) = (Instant::now(), self.step() - 1);
        let rows = self.batches.rows_before(last_step % self.batches.per_epoch() + 1) as f64;
        let mut losses = [None; 5];
        for (loss, name) in losses.iter_mut().zip(states::LOSS_SUMS) {
            if self.session.compiled().states.contains_key(name) {
                *loss = Some(f64::from(self.session.state(name)?[0]) / rows);
                self.session.set_state(name, &[0.0])?;
            }
        }
        let [loss, task_loss, discriminator_loss, stability_loss, concept_loss] = losses;
        let (val_score, val_concept_error) = self.validate()?;
        let epoch = self.history().len() + 1;
        if self.should_keep(val_score) {
            self.session.run(SET_ASIDE)?;
            if self.session.state(WEIGHTS_NOT_FINITE)?[0] != 0.0 {
                return Err(self.diverged().into());
            }
            self.progress.kept_epoch = Some(epoch);
        }
        self.progress.seconds += start.elapsed().as_secs_f64();
        self.progress.history.push(Epoch {
            epoch,
            steps: self.step(),
            seconds: self.progress.seconds,
            lr: self.learning_rate(last_step),
            loss: loss.expect("every step sums its total"),
            task_loss,
            discriminator_loss,
            stability_loss,
            concept_loss,
            val_score,
            val_concept_error,
        });
        Ok(())
    }

    /// A tie, and an undefined score, go to the later epoch. Only the last stage has a trained head.
    fn should_keep(&self, val_score: Option<f64>) -> bool {
        let settings = &self.job.spec.settings;
        let rival =
            self.progress.kept_epoch.filter(|epoch| *epoch > self.total_epochs() - settings.epochs);
        settings.keep == Keep::Last
            || rival.is_none_or(|epoch| val_score >= self.history()[epoch - 1].val_score)
    }

    /// The task's score and the concept error on the validation rows.
    fn validate(&mut self) -> Result<(Option<f64>, Option<f64>)> {
        let Job { file, splits, spec, .. } = self.job;
        let (mut task, mut concepts) = (TaskTally::new(spec.task), ConceptTally::new(spec.named()));
        let (mut labels, mut finite) = (RowLabels::new(file, spec), true);
        let visit = |row, prediction: Prediction| {
            let labels = labels.read(row);
            task.add(prediction.logits, &labels.targets);
            concepts.add(prediction.concepts, &labels.named);
            finite &= prediction.is_finite();
            Ok(())
        };
        VALIDATE.run(
            &mut self.session,
            &splits.val,
            |row, out| self.feeder.features_into(row, out),
            visit,
        )?;
        if finite {
            Ok((task.scores().headline(), concepts.error()))
        } else {
            Err(self.diverged().into())
        }
    }

    /// `None` until an epoch has ended.
    pub fn kept_model(&mut self) -> Result<Option<Model>> {
        if self.progress.kept_epoch.is_none() {
            return Ok(None);
        }
        self.session.release_temporaries();
        let mut weights = Weights::new();
        for parameter in &self.network.parameters {
            weights.insert(parameter.name().into(), self.session.state(&kept(parameter.name()))?);
        }
        self.feeder.scale.iter().for_each(|scale| scale.fold_into(&mut weights, &self.network));
        let Job { file, spec, .. } = self.job;
        let [class_names, concept_names] =
            [file.class_names(), file.concept_names()].map(|names| names.map(Vec::from));
        Ok(Some(Model { spec: spec.clone(), weights, class_names, concept_names }))
    }
}

/// Copies the parameters on the device, unless one is not finite.
fn set_aside_step(network: &Network) -> Step {
    let copy = |live: &Tensor| {
        Change::blend(&Tensor::state(&kept(live.name()), live.shape()), 0.0, live, 1.0)
    };
    let changes = network.parameters.iter().map(|parameter| copy(&parameter.tensor)).collect();
    Step { outputs: vec![], changes, guard: Some(Tensor::state(WEIGHTS_NOT_FINITE, Shape::SCALAR)) }
}

/// The flags that decide how much memory a model takes.
fn size_flags(spec: &Spec) -> String {
    let settings = &spec.settings;
    let mut flags = vec!["--batch-size"];
    flags.extend((settings.adapter > 0).then_some("--adapter"));
    flags.extend((settings.named > 0).then_some("--named"));
    if settings.model.has_theta() {
        flags.splice(..0, ["--theta-hidden", "--unsupervised", "--discriminator-hidden"]);
        flags.push("or use --stability probes:2");
    }
    flags.join(", ")
}

//! Every setting: its flag, its type, and the paper's value for it.

use super::choices::*;
use super::flags::{gain, share, weight};
use crate::data::MAX_CONCEPTS;
use crate::task::TaskName;

const MAX_EPOCHS: usize = 1_000_000;
const MAX_INNER_FOLDS: usize = 20;

declare_settings! {
    /// [default: cbm-auc, or m-senn for a file without concepts]
    #[arg(help_heading = "Model")]
    model: String = "cbm-auc".into(),
    /// Read the labels as a score (regression) or as grades (ordinal)
    #[arg(help_heading = "Model")]
    task: TaskName = TaskName::Auto,
    /// Of two classes, the one that average precision is of [default: the rarer]
    #[arg(help_heading = "Model", value_name = "CLASS")]
    positive: String = String::new(),
    /// For cbm: both layers together, the concepts first, or the head on true concepts
    #[arg(help_heading = "Model", value_name = "HOW")]
    cbm_training: CbmTraining = CbmTraining::Joint,
    /// The original SENN's decoder in place of the discriminator
    #[arg(help_heading = "Model")]
    decoder: bool = false,
    /// For pcbm: the hybrid, which adds a linear residual from the features
    #[arg(help_heading = "Model")]
    residual: bool = false,
    /// Use only this many of the file's concepts, drawn by the seed
    #[arg(help_heading = "Model", value_name = "E", value_parser = |t: &str| count(t, 0, MAX_CONCEPTS))]
    named: usize = 0,
    /// Concepts that are learned without labels
    #[arg(help_heading = "Model", value_name = "I", value_parser = |t: &str| count(t, 0, MAX_SIZE))]
    unsupervised: usize = 0,
    /// Unsupervised concepts that stay on for each row
    #[arg(help_heading = "Model", value_name = "K", value_parser = |t: &str| count(t, 0, MAX_SIZE))]
    winners: usize = 0,
    /// Widths of θ's hidden layers, such as 1024,512
    #[arg(help_heading = "Model", value_name = "WIDTHS")]
    theta_hidden: Widths = Widths(vec![1024, 512]),
    /// Width of the two hidden layers of the discriminator or the decoder
    #[arg(help_heading = "Model", value_name = "N", value_parser = |t: &str| count(t, 1, MAX_SIZE))]
    discriminator_hidden: usize = 512,
    /// Width of a trained ReLU layer in front of the model; 0 for none
    #[arg(help_heading = "Model", value_name = "N", value_parser = |t: &str| count(t, 0, MAX_SIZE))]
    adapter: usize = 0,
    /// Leaky ReLU and squared error, or a sigmoid and cross-entropy
    #[arg(help_heading = "Model", value_name = "LOSS")]
    concept_loss: ConceptLoss = ConceptLoss::Mse,
    /// Keep the named concepts of mse within 0 to 1
    #[arg(help_heading = "Model")]
    clamp: bool = false,
    /// Make the values of a group sum to 1, where each training row has exactly one of them
    #[arg(help_heading = "Model")]
    categorical: bool = false,
    /// Keep the unsupervised concepts at 0 or above, so that each reads as something present
    #[arg(help_heading = "Model")]
    nonnegative: bool = false,
    /// Let at most this many concepts bear on each class, for short explanations; 0 for all
    #[arg(help_heading = "Model", value_name = "N", value_parser = |t: &str| count(t, 0, MAX_CONCEPTS + MAX_SIZE))]
    concepts_per_class: usize = 0,
    /// Show the unsupervised concepts only what the named ones leave unexplained, so that a correction has its whole effect
    #[arg(help_heading = "Model")]
    erase: bool = false,

    /// Weight of the discriminator's or the decoder's loss
    #[arg(help_heading = "Loss", value_parser = weight)]
    alpha: f64 = 0.5,
    /// Weight of the stability loss
    #[arg(help_heading = "Loss", value_parser = weight)]
    beta: f64 = 0.001,
    /// Weight of the concept loss
    #[arg(help_heading = "Loss", value_parser = weight)]
    lambda: f64 = 1.0,
    /// For pcbm: weight of the elastic net on its head
    #[arg(help_heading = "Loss", value_name = "WEIGHT", value_parser = weight)]
    sparsity: f64 = 0.0,
    /// Weight of a penalty on the length of each feature's weights, which turns useless ones off
    #[arg(help_heading = "Loss", value_name = "WEIGHT", value_parser = weight)]
    lasso: f64 = 0.0,
    /// exact (the closed form), literal (through the Jacobians) or probes:M (an estimate)
    #[arg(help_heading = "Loss", value_name = "FORM")]
    stability: Stability = Stability::Exact,
    /// Weigh the rows where a rare concept is on by how rare it is
    #[arg(help_heading = "Loss")]
    balance_concepts: bool = false,
    /// Weight of the task loss
    #[arg(help_heading = "Loss", value_name = "WEIGHT", value_parser = weight)]
    task_weight: f64 = 1.0,
    /// Whether a rare class counts as much as a common one
    #[arg(help_heading = "Loss", value_name = "WEIGHTS")]
    class_weights: ClassWeights = ClassWeights::None,
    /// Where few rows have a concept's label, or a target, let those rows count for all
    #[arg(help_heading = "Loss")]
    weigh_known: bool = false,

    /// Train on centred features of a fixed scale. The saved model still reads raw ones
    #[arg(help_heading = "Recipe")]
    normalize: bool = false,
    /// How --normalize scales the features
    #[arg(help_heading = "Recipe", value_name = "HOW")]
    scaling: Scaling = Scaling::Auto,
    /// Share of training rows that are classified from their true concepts
    #[arg(help_heading = "Recipe", value_name = "P", value_parser = share)]
    swap: f64 = 0.0,
    /// Share of training rows that are classified without their unsupervised concepts
    #[arg(help_heading = "Recipe", value_name = "P", value_parser = share)]
    drop_unsupervised: f64 = 0.0,
    /// Share of each target that is spread over all classes
    #[arg(help_heading = "Recipe", value_name = "P", value_parser = share)]
    label_smoothing: f64 = 0.0,
    /// Start θ's last layer at zero, so that training has no random relevances to unlearn
    #[arg(help_heading = "Recipe")]
    blank_theta: bool = false,
    /// Keep a blank θ constant for this share of the epochs, whose steps then cost far less
    #[arg(help_heading = "Recipe", value_name = "P", value_parser = share)]
    steady_theta: f64 = 0.0,
    /// Multiply the logits by this in training, which lets the last layer learn faster and decay less
    #[arg(help_heading = "Recipe", value_name = "GAIN", value_parser = gain)]
    logit_gain: f64 = 1.0,
    /// Give the logits a bias that starts at the classes' rates, and smooth labels towards those rates
    #[arg(help_heading = "Recipe")]
    base_rates: bool = false,
    /// Fit the probabilities to held-out rows [default: true without a preset]
    #[arg(help_heading = "Recipe")]
    calibrate: bool = false,
    /// Choose the settings that no flag gives by their loss on held-out rows [default: true without a preset]
    #[arg(help_heading = "Recipe")]
    search: bool = false,
    /// Judge and calibrate over this many folds of the training and validation rows; 0 for the validation rows alone
    #[arg(help_heading = "Recipe", value_name = "N", value_parser = |t: &str| count(t, 0, MAX_INNER_FOLDS))]
    inner_folds: usize = 0,

    /// SGD has momentum 0.9
    #[arg(help_heading = "Optimiser")]
    optimizer: Optimizer = Optimizer::Adam,
    /// Learning rate
    #[arg(help_heading = "Optimiser", value_parser = weight)]
    lr: f64 = 0.001,
    /// Times each parameter, added to its gradient
    #[arg(help_heading = "Optimiser", value_name = "DECAY", value_parser = weight)]
    weight_decay: f64 = 0.0,
    /// Spare the biases of the concepts and the logits from that decay
    #[arg(help_heading = "Optimiser")]
    free_biases: bool = false,
    /// cosine, constant, or step[:EPOCHS] for ×0.1 every 20 or EPOCHS epochs
    #[arg(help_heading = "Optimiser")]
    schedule: Schedule = Schedule::PAPER,
    /// Passes over the training rows
    #[arg(help_heading = "Optimiser", value_name = "N", value_parser = |t: &str| count(t, 1, MAX_EPOCHS))]
    epochs: usize = 50,
    /// Rows in a step; BatchNorm needs two
    #[arg(help_heading = "Optimiser", value_name = "N", value_parser = |t: &str| count(t, 2, MAX_SIZE))]
    batch_size: usize = 64,

    /// Decides the initial weights, the row order and, where the file has none, the split [default: 0]
    #[arg(help_heading = "Run", value_parser = clap::value_parser!(u64).range(..=i64::MAX as u64))]
    seed: u64 = 0,
    /// Visit the training rows in the file's order
    #[arg(help_heading = "Run")]
    no_shuffle: bool = false,
    /// The epoch to save: the best on the validation rows, or the last
    #[arg(help_heading = "Run")]
    keep: Keep = Keep::Best,
}

impl Settings {
    /// Whether the layers can be built. Stored settings are held to this and not to the rules of
    /// their flags, so that a flag can become stricter without locking a model out.
    pub fn can_build(&self) -> bool {
        let mut widths = self.theta_hidden.0.iter().chain([&self.discriminator_hidden]);
        !self.theta_hidden.0.is_empty()
            && widths.all(|width| (1..=MAX_SIZE).contains(width))
            && self.adapter.max(self.unsupervised) <= MAX_SIZE
    }

    /// The same for stored settings that training is to go on with.
    pub fn can_train(&self) -> bool {
        let shares = [self.swap, self.drop_unsupervised, self.label_smoothing];
        self.can_build()
            && shares.iter().all(|share| (0.0..=1.0).contains(share))
            && (1..=MAX_EPOCHS).contains(&self.epochs)
            && (2..=MAX_SIZE).contains(&self.batch_size)
            && self.inner_folds <= MAX_INNER_FOLDS
    }
}

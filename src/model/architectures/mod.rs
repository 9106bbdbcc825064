//! One file for each model. docs/development.md says how to add one.

mod baselines;
mod cbm;
mod cbm_auc;
mod cem;
mod pcbm;

use super::Kind;

/// Every choice of `--model`.
pub const KINDS: &[Kind] = &[
    cbm_auc::CBM_AUC,
    cbm_auc::M_SENN,
    cbm::CBM,
    baselines::LINEAR,
    baselines::MULTITASK,
    cem::CEM,
    pcbm::PCBM,
];

/// In any letter case.
pub fn kind_named(name: &str) -> Option<&'static Kind> {
    KINDS.iter().find(|kind| kind.name.eq_ignore_ascii_case(name))
}

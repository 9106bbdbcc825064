//! A member of a stack trains as it would alone, on the CPU and on a card.

mod common;
mod standin;

use cbm_auc::data::{Contents, Dataset, LabelValues};
use cbm_auc::model::{KINDS, Weights};
use cbm_auc::plan::{Device, Dtype};
use cbm_auc::settings::Flags;
use cbm_auc::train::{Diverged, Job, Outline, stacks, train_stack};
use cbm_auc::{cpu, cuda};
use common::{demo_contents, has_kernels, multilabel_contents, words};
use standin::within;

const SMALL: &str = "--epochs 2 --batch-size 16 --unsupervised 5 --discriminator-hidden 7";
/// All that may differ between members. Adam would blow the rounding error of a gradient that is
/// nearly zero up to a whole step, so the comparisons to 1e-4 use SGD.
const MEMBERS: [&str; 3] = [
    "--seed 1 --lr 0.01 --weight-decay 0.01 --lambda 0.5 --alpha 0.1 --beta 0.02",
    "--seed 2 --lr 0.03 --weight-decay 0 --lambda 2 --alpha 0.3 --beta 0.01",
    "--seed 3 --lr 0.002 --weight-decay 0.1 --lambda 1.5 --alpha 0.2 --beta 0.3",
];

type Results = Vec<Result<Weights, Diverged>>;

fn job<'a>(data: &Dataset<'a>, flags: &str) -> Job<'a> {
    Job::new(data, &Flags::parse(&words(&format!("{SMALL} {flags}"))).unwrap()).unwrap()
}

fn together(jobs: &[Job], device: &dyn Device, operands: Dtype) -> Results {
    let trained = train_stack(&jobs.iter().collect::<Vec<_>>(), device, operands, &|| false);
    trained.unwrap().into_iter().map(|member| member.weights).collect()
}

fn alone(jobs: &[Job], device: &dyn Device, operands: Dtype) -> Results {
    jobs.chunks(1).flat_map(|job| together(job, device, operands)).collect()
}

fn largest_gap(a: &Weights, b: &Weights) -> f32 {
    assert!(a.keys().eq(b.keys()));
    let pairs = a.values().flatten().zip(b.values().flatten());
    pairs.map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap()
}

#[track_caller]
fn assert_same(what: &str, stacked: &Results, single: &Results, tolerance: f32) {
    for (member, (stacked, single)) in stacked.iter().zip(single).enumerate() {
        match (stacked, single) {
            (Ok(stacked), Ok(single)) => {
                let gap = largest_gap(stacked, single);
                assert!(gap <= tolerance, "member {member} of {what} is off by {gap}");
            }
            _ => assert_eq!(stacked.is_err(), single.is_err(), "member {member} of {what}"),
        }
    }
}

fn every_architecture(device: &dyn Device) {
    let (classes, labels) = (demo_contents(100), multilabel_contents(100));
    let models = KINDS.iter().map(|kind| (format!("--model {}", kind.name), &classes));
    let options = [
        ("--preset cub --theta-hidden 9,6 --winners 2", &classes),
        ("--preset bdd-oia --theta-hidden 9 --adapter 12 --winners 2", &labels),
        ("--preset cub --theta-hidden 4 --stability literal --model m-senn --decoder", &classes),
        ("--model cbm --cbm-training independent", &labels),
        ("--model pcbm --residual", &classes),
        ("--steady-theta 0.5", &classes),
        ("--erase --concepts-per-class 4 --named 6", &classes),
    ];
    for (model, contents) in models.chain(options.map(|(flags, data)| (flags.into(), data))) {
        // The folds differ in size, so some members rest while others take their last batch.
        let folds = Dataset::from_contents(contents).unwrap().folds(3, 0).unwrap();
        let member = |(fold, own)| job(fold, &format!("{model} --optimizer sgd {own}"));
        let jobs: Vec<_> = folds.iter().zip(MEMBERS).map(member).collect();
        let (stacked, single) =
            (together(&jobs, device, Dtype::F32), alone(&jobs, device, Dtype::F32));
        assert_same(&model, &stacked, &single, 1e-4);
        let [first, second] = [0, 1].map(|member| stacked[member].as_ref().unwrap());
        assert!(largest_gap(first, second) > 1e-3, "{model}");
    }
}

#[test]
fn on_the_cpu_each_member_ends_as_it_would_alone() {
    every_architecture(&*cpu::open(Some(2)).unwrap());
}

#[test]
fn on_a_card_each_member_ends_as_it_would_alone() {
    if has_kernels() {
        within("SM=80", || every_architecture(&*cuda::open(0).unwrap()));
    }
}

#[test]
fn members_have_their_own_rates_under_adam() {
    let (data, device) = (Dataset::from_contents(&demo_contents(100)).unwrap(), cpu::open(None));
    // Without any decay, the bias before a BatchNorm would follow rounding error alone.
    let jobs = MEMBERS.map(|own| job(&data, &own.replace("decay 0 ", "decay 0.001 ")));
    let device = &*device.unwrap();
    let stacked = together(&jobs, device, Dtype::F32);
    assert_same("Adam", &stacked, &alone(&jobs, device, Dtype::F32), 1e-4);
}

/// BatchNorm and the discriminator are the two ways by which one row can reach another's loss.
#[test]
fn a_members_held_out_rows_do_not_reach_it() {
    let train = |contents: &Contents| {
        let with_split = |member: usize| {
            let split = (0..90).map(|row| if row % 3 == member { 2 } else { 0 }).collect();
            Dataset::from_contents(&Contents { split: Some(split), ..contents.clone() }).unwrap()
        };
        let flags = "--theta-hidden 9,6 --keep last --categorical=false";
        let jobs = [0, 1, 2].map(|member| job(&with_split(member), flags));
        let trained = together(&jobs, &*cpu::open(None).unwrap(), Dtype::F32);
        trained.into_iter().map(Result::unwrap).collect::<Vec<_>>()
    };
    let (contents, mut changed) = (demo_contents(90), demo_contents(90));
    for row in (0..90).step_by(3) {
        changed.features[64 * row..][..64].iter_mut().for_each(|x| *x = 1.0 - *x);
        changed.concepts[10 * row..][..10].iter_mut().for_each(|x| *x = 1.0 - *x);
        let LabelValues::Single(labels) = &mut changed.labels else { unreachable!() };
        labels[row] = (labels[row] + 1) % 8;
    }
    let (before, after) = (train(&contents), train(&changed));
    assert!(before[0] == after[0]);
    assert!(largest_gap(&before[1], &after[1]) > 1e-3);
}

#[test]
fn a_member_that_diverges_stops_alone() {
    let (data, device) = (Dataset::from_contents(&demo_contents(100)).unwrap(), cpu::open(None));
    let jobs = ["0.01", "1e30", "0.02"].map(|lr| job(&data, &format!("--optimizer sgd --lr {lr}")));
    let device = &*device.unwrap();
    let stacked = together(&jobs, device, Dtype::F32);
    assert_eq!(stacked.iter().map(Result::is_err).collect::<Vec<_>>(), [false, true, false]);
    assert_same("a diverging stack", &stacked, &alone(&jobs, device, Dtype::F32), 1e-4);
}

#[test]
fn in_f16_a_member_that_overflows_takes_its_own_steps_again() {
    if has_kernels() {
        within("SM=70", || {
            let (data, card) = (Dataset::from_contents(&demo_contents(100)), cuda::open(0));
            let (data, card) = (data.unwrap(), &*card.unwrap());
            // The larger weight overflows at the first scales of the loss.
            let jobs = ["--lambda 0.5 --lr 0.01", "--lambda 3000 --lr 0.000002"]
                .map(|own| job(&data, &format!("--optimizer sgd {own}")));
            let stacked = together(&jobs, card, Dtype::F16);
            assert!(stacked.iter().all(Result::is_ok));
            assert_same("f16", &stacked, &alone(&jobs, card, Dtype::F16), 1e-3);
        });
    }
}

#[test]
fn a_card_draws_what_the_cpu_draws() {
    if has_kernels() {
        within("SM=80", || {
            let data = Dataset::from_contents(&demo_contents(100)).unwrap();
            let flags = "--optimizer sgd --lr 0.05 --swap 0.5 --drop-unsupervised 0.5";
            let jobs = [job(&data, &format!("{flags} --stability probes:2"))];
            let [on_card, on_cpu] = [cuda::open(0), cpu::open(None)]
                .map(|device| alone(&jobs, &*device.unwrap(), Dtype::F32));
            assert_same("the card", &on_card, &on_cpu, 1e-4);
        });
    }
}

#[test]
fn jobs_of_one_shape_share_as_few_stacks_as_fit() {
    let data = Dataset::from_contents(&demo_contents(100)).unwrap();
    let other = "--adapter 8";
    let flags = [MEMBERS[0], other, MEMBERS[1], MEMBERS[2], "--seed 9"];
    let outlines = flags.map(|flags| Outline::of(&job(&data, flags)));
    assert_eq!(stacks(&outlines, u64::MAX), [vec![0, 2, 3, 4], vec![1]]);
    assert_eq!(stacks(&outlines, 3 * outlines[0].work.memory), [vec![0, 2], vec![1], vec![3, 4]]);
    assert_eq!(stacks(&outlines, 0).len(), 5);
}

use crate::common::demo_contents;
use crate::sandbox::{Sandbox, TRAIN, stderr};
use cbm_auc::data::{Contents, LabelValues};
use rand::Rng;

#[test]
fn a_bad_flag_is_a_usage_error_that_names_it() {
    let sandbox = Sandbox::new();
    for flags in [
        "--lr -1",
        "--lr nan",
        "--batch-size 1",
        "--epochs 0",
        "--winners 7",
        "--named 11",
        "--threads 0",
        "--stability probes:0",
        "--theta-hidden 4,,4",
        "--swap 1.5",
        "--device tpu",
        "--resume",
    ] {
        sandbox.refuses(&format!("{TRAIN} {flags}"), 2, &[flags.split(' ').next().unwrap()]);
    }
    assert!(!sandbox.path("runs").exists());
}

#[test]
fn a_model_that_cannot_fit_is_refused_with_its_size() {
    let flags = "--theta-hidden 65536,65536 --unsupervised 65536";
    Sandbox::new().refuses(
        &format!("{TRAIN} {flags}"),
        1,
        &["too large", "--theta-hidden", "it needs"],
    );
}

#[test]
fn a_bad_file_gets_its_tensor_and_row_named() {
    let sandbox = Sandbox::new();
    let (whole, contents) = (sandbox.bytes("data.bin"), demo_contents(600));
    let at = whole
        .windows(4)
        .position(|bytes| bytes == contents.features[64 * 17 + 3].to_le_bytes())
        .unwrap();
    sandbox.write("data.bin", [&whole[..at], &f32::NAN.to_le_bytes(), &whole[at + 4..]].concat());
    sandbox.refuses(TRAIN, 1, &["`features`", "row 17"]);
    sandbox.write("data.bin", &whole[..at]);
    sandbox.refuses(TRAIN, 1, &["data.bin", "`features`"]);
    sandbox.save("data.bin", &Contents { labels: LabelValues::None, ..contents });
    sandbox.refuses(TRAIN, 1, &["no `labels`"]);
    sandbox.refuses("train --features absent.bin", 1, &["absent.bin"]);
}

#[test]
fn damage_to_a_model_or_a_checkpoint_never_panics() {
    let sandbox = Sandbox::with(&demo_contents(40)).trained("--max-steps 2");
    let mut random = cbm_auc::host::random::stream(0, "damage", 0);
    let resume = format!("{TRAIN} --out run --resume --max-steps 3");
    for (name, command) in
        [("model", "explain run --features data.bin --row 1"), ("checkpoint", &resume)]
    {
        let name = format!("run/{name}.safetensors");
        let whole = sandbox.bytes(&name);
        let header = u64::from_le_bytes(whole[..8].try_into().unwrap()) as usize;
        // The first digit of each number. Those inside base 64 would far outnumber them.
        let starts_number =
            |&at: &usize| whole[at].is_ascii_digit() && b"[:,\"".contains(&whole[at - 1]);
        let digits: Vec<_> = (8..header).filter(starts_number).collect();
        let mut refused = 0;
        for _ in 0..60 {
            let mut damaged = whole.clone();
            damaged[digits[random.random_range(0..digits.len().min(150))]] =
                random.random_range(b'0'..=b'9');
            sandbox.write(&name, damaged);
            let output = sandbox.run(command);
            assert!(matches!(output.status.code(), Some(0 | 1)), "{}", stderr(&output));
            refused += usize::from(!output.status.success());
        }
        assert!(refused > 5, "{name}: {refused}");
    }
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let sandbox = Sandbox::new().trained("--max-steps 1 --unsupervised 64");
    for command in [
        "predict run --features data.bin",
        "predict run --features data.bin --format jsonl",
        "completions zsh",
    ] {
        let output =
            sandbox.shell(&format!("set -o pipefail; engine {command} | true")).output().unwrap();
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "{command}: {}",
            stderr(&output)
        );
    }
}

#[test]
fn a_file_larger_than_the_heap_trains_and_predicts() {
    let (rows, width) = (4000, 8192);
    let features = (0..rows * width).map(|i| (i % 8191) as f32).collect();
    let sandbox = Sandbox::with(&Contents {
        width,
        features,
        labels: LabelValues::Single((0..rows).map(|row| row % 2).collect()),
        ..Contents::default()
    });
    let script = format!(
        "ulimit -d 64000; engine {TRAIN} --model linear --epochs 1 --out run && engine predict run --features data.bin --threads 1 -o p.csv"
    );
    let output = sandbox.shell(&script).output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    assert_eq!(sandbox.text("p.csv").lines().count(), rows + 1);
}

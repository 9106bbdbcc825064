//! Seeded mutation fuzzing: a damaged file gives a result or an error, and never a panic.
//!
//! `FUZZ_ROUNDS=5000 cargo test --test pack fuzz` runs it for longer.

use crate::sample::{Folder, fixture};
use cbm_auc::data::{Dataset, Summary};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

const TOKENS: [&[u8]; 14] = [
    b"\0",
    b"\xff\xff\xff\x7f",
    b"99999999999999999999",
    b"4294967296",
    b"0",
    b"-1",
    b"nan",
    b"\"",
    b",",
    b";",
    b"\n",
    b"(",
    b"[]",
    b"h\x01",
];

fn mutate(bytes: &mut Vec<u8>, random: &mut impl Rng) {
    let start = random.random_range(0..=bytes.len());
    let end = (start + random.random_range(0..12)).min(bytes.len());
    let token = TOKENS.choose(random).unwrap().iter().copied();
    match random.random_range(0..8) {
        0 => bytes.truncate(start),
        1 => _ = bytes.splice(start..end, token),
        2 => _ = bytes.splice(start..start, bytes[start..end].to_vec()),
        3 | 4 => bytes[start..].iter_mut().zip(token).for_each(|(byte, new)| *byte = new),
        _ => bytes[start..]
            .iter_mut()
            .take(1)
            .for_each(|byte| *byte ^= 1 << random.random_range(0..8)),
    }
}

/// `accepts` says whether the product took the bytes.
fn fuzz(name: &str, accepts: impl Fn(&[u8]) -> bool) {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(150, |rounds| rounds.parse().unwrap());
    let original = std::fs::read(fixture(name)).unwrap();
    assert!(accepts(&original), "{name} must be good before it is damaged");
    let mut refused = 0;
    for seed in 0..rounds {
        let (mut bytes, mut random) = (original.clone(), Xoshiro256PlusPlus::seed_from_u64(seed));
        (0..=seed % 3).for_each(|_| mutate(&mut bytes, &mut random));
        let outcome = catch_unwind(AssertUnwindSafe(|| accepts(&bytes)));
        refused += u64::from(!outcome.unwrap_or_else(|_| panic!("{name} panicked at seed {seed}")));
    }
    assert!(refused > 0, "no damage to {name} was noticed");
}

#[test]
fn pack_never_panics() {
    let as_labels = "--features @x-ids.csv --labels {}";
    let cases = [
        ("x-fortran-big-f64.npy", "--features {}"),
        ("y-unicode.npy", as_labels),
        ("y-objects.npy", as_labels),
        ("c-objects.npy", "--features @x.npy --concepts {}"),
        ("all.npz", "--features {}"),
        ("compressed.npz", "--features {}:arr_0"),
        ("x.pt", "--features {}"),
        // Unlike the archives, it has no checksum to keep damage from the tensor reader.
        ("legacy.pth", "--features {}"),
        ("arrays-2.pkl", "--features {} --labels {} --concepts {}"),
        ("arrays-5.pkl", "--features {} --labels {}"),
        ("koh_val.pkl", "--features @x_val.npy --ids {} --labels {}"),
        ("bdd-actions.json", as_labels),
        ("../features-v1.bin", "--features {}"),
        ("all-none.parquet", "--features {}"),
        ("all-zstd.parquet", "--features {}"),
        ("hugging-face.parquet", "--features @all.npz --labels {} --concepts {}"),
        ("all.h5", "--features {}"),
        ("layouts.h5", "--features {}:lzf"),
        ("cases/word-concepts.csv", "--features @cases/x.csv --concepts {}"),
        ("cases/tags-in-a-cell.csv", "--features @cases/x.csv --concepts {}"),
        ("cases/split-columns.csv", "--features @cases/x.csv --split {}"),
        ("cases/vector-in-a-cell.csv", "--features {}"),
        ("cases/patients.csv", "--features {} --groups {} --texts {}:area"),
        ("cases/nan.json", "--features @x.npy --concepts {}"),
        ("all.csv", "--features {}"),
        ("keys/one-sheet.xlsx", "--features {}:Data"),
        ("keys/reversed-x.parquet", "--features {}"),
        ("keys/batches.pkl", "--features {}"),
        ("keys/shuffled-x.csv", "--features {} --labels @keys/sorted-y.csv --join id"),
        ("x-savetxt.txt", "--features {}"),
        ("y-ids.csv", as_labels),
        ("c-ids.tsv", "--features @all.npz --concepts {}"),
        ("ids.txt", "--features @x.npy --labels @y.npy --class-names {} --ids {}"),
    ];
    let folder = Folder::new();
    for (name, flags) in cases {
        let copy = name.rsplit('/').next().unwrap();
        let flags = flags.replace("{}", &format!("%{copy}"));
        fuzz(name, |bytes| folder.write(copy, bytes).try_pack(&flags).is_ok());
    }
}

#[test]
fn opening_a_feature_file_never_panics() {
    fuzz("../features-v1.bin", |bytes| {
        let file = Dataset::from_bytes(Path::new("fuzz"), bytes.to_vec());
        file.map(|file| Summary::of(&file)).is_ok()
    });
}

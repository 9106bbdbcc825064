//! Seeded property tests: whatever a writer may do to a matrix, the same matrix comes out.

use crate::sample::{Folder, features_of};
use cbm_auc::data::{Contents, Dataset, LabelValues, Split};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

/// Small whole numbers, which every type holds.
fn matrices() -> impl Strategy<Value = Vec<Vec<u8>>> {
    (2..7_usize).prop_flat_map(|width| vec(vec(0..100_u8, width), 2..9))
}

fn as_floats(matrix: &[Vec<u8>], scale: f32) -> Vec<Vec<f32>> {
    matrix.iter().map(|row| row.iter().map(|&value| f32::from(value) * scale).collect()).collect()
}

fn npy(matrix: &[Vec<u8>], code: &str, big_endian: bool, fortran: bool, padding: usize) -> Vec<u8> {
    let (rows, width) = (matrix.len(), matrix[0].len());
    let (order, flag) =
        (if big_endian { '>' } else { '<' }, if fortran { "True" } else { "False" });
    let header = format!(
        "{{'descr': '{order}{code}', 'fortran_order': {flag}, 'shape': ({rows}, 1, {width}), }}{:padding$}\n",
        ""
    );
    let mut bytes =
        [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat();
    for index in 0..rows * width {
        let value = if fortran {
            matrix[index % rows][index / rows]
        } else {
            matrix[index / width][index % width]
        };
        let mut encoded: Vec<u8> = match code {
            "f2" => half::f16::from(value).to_le_bytes().into(),
            "f4" => f32::from(value).to_le_bytes().into(),
            "f8" => f64::from(value).to_le_bytes().into(),
            _ => u64::from(value).to_le_bytes()[..code[1..].parse().unwrap()].into(),
        };
        if big_endian {
            encoded.reverse();
        }
        bytes.extend(encoded);
    }
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_npy_layout_gives_the_matrix(
        matrix in matrices(),
        code in select(&["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"][..]),
        (big_endian, fortran) in any::<(bool, bool)>(),
        padding in 0..9_usize,
    ) {
        let folder = Folder::new();
        folder.write("x", npy(&matrix, code, big_endian, fortran, padding));
        prop_assert_eq!(features_of(&folder.pack("--features %x")), as_floats(&matrix, 1.0));
    }

    #[test]
    fn any_table_dialect_gives_the_matrix(
        matrix in matrices(),
        (separator, decimal) in select(&[(",", "."), (";", ","), (";", "."), ("\t", ","), ("|", "."), ("  ", ".")][..]),
        newline in select(&["\n", "\r\n", "\r", "\n\n"][..]),
        (has_title, has_header, has_ids) in any::<(bool, bool, bool)>(),
    ) {
        let expected = as_floats(&matrix, 0.25);
        let line = |id: String, cells: Vec<String>| [Vec::from_iter(has_ids.then_some(id)), cells].concat().join(separator);
        let mut lines = Vec::from_iter(has_title.then(|| "Export".to_owned()));
        lines.extend(has_header.then(|| line("photo".into(), (0..matrix[0].len()).map(|column| format!("f{column}")).collect())));
        for (row, values) in expected.iter().enumerate() {
            lines.push(line(format!("{row}.png"), values.iter().map(|value| format!("{value:?}").replace('.', decimal)).collect()));
        }
        let folder = Folder::new();
        folder.write("x", lines.join(newline));
        prop_assert_eq!(features_of(&folder.pack("--features %x")), expected);
    }

    #[test]
    fn any_split_covers_each_row_once_and_trains_each_class(labels in vec(0..9_usize, 1..80), seed: u64) {
        let rows = labels.len();
        let contents = Contents { width: 1, features: vec![0.0; rows], labels: LabelValues::Single(labels), ..Contents::default() };
        let file = Dataset::from_contents(&contents).unwrap();
        let splits = file.split(seed);
        let mut all = Split::ALL.map(|split| splits.rows(split)).concat();
        all.sort_unstable();
        prop_assert_eq!(all, Vec::from_iter(0..rows));
        for (trained, present) in file.class_counts(splits.train).iter().zip(file.class_counts(0..rows)) {
            prop_assert_eq!(*trained > 0, present > 0);
        }
    }
}

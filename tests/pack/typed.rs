//! Parquet and HDF5, as pyarrow, pandas and h5py wrote them, and the formats that are not read.

use crate::sample::{self, CLASSES, Folder, assert_mentions, assert_whole, concepts_of};
use crate::sample::{features_of, fixture, known_labels_of, labels_of};
use cbm_auc::data::{Number, Summary};
use std::fs;

#[test]
fn one_file_can_hold_everything() {
    for name in ["none", "snappy", "gzip", "zstd", "lz4"] {
        assert_whole(&Folder::new().pack(&format!("--features @all-{name}.parquet")));
    }
    assert_whole(&Folder::new().pack("--features @all.h5"));
}

#[test]
fn features_are_the_same_in_every_layout() {
    let files = "x-f16-zstd-v2.parquet pandas.parquet pandas.parquet:a..e layouts.h5:gzip layouts.h5:lzf \
        layouts.h5:grown layouts.h5:half layouts.h5:batch layouts.h5:slide.features";
    for name in files.split(' ') {
        let file = Folder::new().pack(&format!("--features @{name}"));
        assert_eq!(features_of(&file), sample::features(), "{name}");
    }
    assert_eq!(Folder::new().pack("--features @layouts.h5:half").number(), Number::F16);
    let nested = Folder::new().pack("--features @layouts.h5:/slide/features");
    assert_eq!(labels_of(&nested), sample::labels());
}

#[test]
fn a_data_frame_gives_names_ids_labels_and_long_group_numbers() {
    let folder = Folder::new();
    let (_, notes) = folder.pack_with_notes("--features @pandas.parquet");
    assert_mentions(&notes, &["--features: patient_id, species", "--features: seen", "--groups"]);
    let file = folder.pack("--features @pandas.parquet --groups @pandas.parquet");
    assert_eq!(file.feature_names().unwrap(), ["a", "b", "c", "d", "e"]);
    assert_eq!(file.ids().unwrap(), sample::ids());
    assert_eq!(file.class_names().unwrap(), CLASSES);
    assert_eq!(Summary::of(&file).groups, Some(4));
}

#[test]
fn a_hugging_face_table_gives_class_names_words_tags_and_texts() {
    let folder = Folder::new();
    folder.write("names", CLASSES.join("\n"));
    let flags = "--features @all.npz --labels {} --concepts {} --texts {}"
        .replace("{}", "@hugging-face.parquet");
    assert_eq!(folder.pack(&flags).class_names().unwrap(), ["wren", "owl", "heron"]);
    let file = folder.pack(&format!("{flags} --class-names %names"));
    assert_eq!(known_labels_of(&file), [0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1, -1]);
    assert_eq!(file.concept_names().unwrap(), ["size::big", "size::small", "red", "wet", "ringed"]);
    assert_eq!(concepts_of(&file)[..3], [[1., 0., 1., 1., 1.], [0., 1., 0., 0., 0.], [-1.; 5]]);
    assert_eq!(file.texts().unwrap()[3], "Bird 3");
}

#[test]
fn numbered_shards_are_one_table() {
    let (folder, bytes) = (Folder::new(), fs::read(fixture("x-f16-zstd-v2.parquet")).unwrap());
    folder.write("part-0", &bytes).write("part-1", &bytes);
    assert_eq!(folder.pack("--features %part-0 %part-1").rows(), 24);
}

#[test]
fn what_cannot_be_read_is_named() {
    let folder = Folder::new();
    folder.refuses("--features @all-brotli.parquet:embedding", &["Brotli", "snappy"]);
    folder.refuses("--features @all-brotli.parquet", &["Brotli", "snappy"]);
    folder.refuses("--features @ragged.parquet:x", &["row 1 has 1 values"]);
    folder.refuses("--features @ragged.parquet:nested", &["lists of lists"]);
    folder.refuses("--features @layouts.h5:records", &["records"]);
    for name in ["all-zstd.parquet", "all.h5"] {
        let bytes = fs::read(fixture(name)).unwrap();
        folder.write("cut", &bytes[..bytes.len() / 4]).refuses("--features %cut", &["truncated"]);
    }
    let others: [(&[u8], &str); 6] = [
        (b"ARROW1\0\0\xff", "Feather"),
        (b"\x1f\x8b\x08\0", "gzip"),
        (b"MATLAB 5.0 MAT-file\0", "MATLAB"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "Excel"),
        (b"version https://git-lfs.github.com/spec/v1\nsize 12\n", "git lfs pull"),
        (b"\x01\x02\xfe\0", "no other format"),
    ];
    for (bytes, name) in others {
        folder.write("x.parquet", bytes).refuses("--features %x.parquet", &[name]);
    }
}

//! Files that NumPy, PyTorch and safetensors wrote.

use crate::sample::{self, Folder, assert_whole, concepts_of, features_of, fixture, labels_of};
use cbm_auc::data::Number;
use std::fs;
use std::path::Path;

#[test]
fn features_are_the_same_in_every_format() {
    let files = "x.npy x-fortran-big-f64.npy x-pooled-f16.npy x-batch-of-one.npy x-version-3.npy \
        all.npz compressed.npz:arr_0 arrays-2.pkl arrays-5.pkl x.pt pair.pt:0 legacy.pth by-file.pt \
        views.pt:transposed views.pt:sliced views.pt:gradient views.pt:parameter views.pt:bf16 \
        views.pt:batches views.pt:rows views.pt:nested.features ../features-v1.bin \
        x-savetxt.txt x-pandas.csv x-pandas-no-index.csv x-ids.csv all.csv:f0..F4";
    for name in files.split(' ') {
        let file = Folder::new().pack(&format!("--features @{name}"));
        assert_eq!(features_of(&file), sample::features(), "{name}");
    }
}

#[test]
fn labels_are_the_same_in_every_format() {
    let files = "y.npy y-column-f32.npy y-row-big-i16.npy y-unicode.npy y-bytes.npy y-objects.npy \
        all.npz compressed.npz:arr_1 arrays-2.pkl arrays-5.pkl pair.pt:1 legacy.pth views.pt:u16 \
        views.pt:label_scalars views.pt:nested.labels ../features-v1.bin y-pandas.csv all.csv";
    for name in files.split(' ') {
        let file = Folder::new().pack(&format!("--features @x.npy --labels @{name}"));
        assert_eq!(labels_of(&file), sample::labels(), "{name}");
    }
}

#[test]
fn concepts_are_the_same_in_every_format() {
    let files = "c-bool.npy c-objects.npy all.npz arrays-2.pkl ../features-v1.bin \
        all.csv:bill::long..eyes::large";
    for name in files.split(' ') {
        let file = Folder::new().pack(&format!("--features @x.npy --concepts @{name}"));
        assert_eq!(concepts_of(&file), sample::concepts(), "{name}");
    }
}

#[test]
fn a_broadcast_tensor_repeats_its_row() {
    let file = Folder::new().pack("--features @views.pt:broadcast");
    assert_eq!(features_of(&file), vec![sample::features().remove(0); sample::ROWS]);
}

#[test]
fn sixteen_bit_features_keep_their_type() {
    let number = |name| Folder::new().pack(&format!("--features @{name}")).number();
    assert_eq!(number("x-pooled-f16.npy"), Number::F16);
    assert_eq!(number("views.pt:bf16"), Number::Bf16);
    assert_eq!(number("x-fortran-big-f64.npy"), Number::F32);
}

#[test]
fn what_a_file_holds_under_the_usual_names_comes_along() {
    assert_whole(&Folder::new().pack("--features @all.npz"));
    assert_eq!(Folder::new().pack("--features @by-file.pt").ids().unwrap(), sample::ids());
}

#[test]
fn repacking_a_feature_file_loses_nothing() {
    let file = Folder::new().pack("--features @../features-v1.bin --concepts @c-ids.tsv");
    crate::feature_file::assert_is_version_1(&file);
}

#[test]
fn new_labels_and_concepts_do_not_take_the_old_names() {
    let file =
        Folder::new().pack("--features @../features-v1.bin --labels @y.npy --concepts @c-bool.npy");
    assert_eq!((file.class_names(), file.concept_names()), (None, None));
}

#[test]
fn no_code_in_a_pickle_is_run() {
    Folder::new().refuses("--features @views.pt:intruder", &["open", "no code"]);
    assert!(!Path::new("the-pickle-ran").exists());
}

#[test]
fn what_cannot_be_features_is_named() {
    let folder = Folder::new();
    folder.refuses("--features @structured.npy", &["structured.npy", "structured array"]);
    folder.refuses("--features @complex.npy", &["c8", "not supported"]);
    folder.refuses("--features @unpooled.npy", &["12×2×2×2", "pool"]);
    folder.refuses("--features @views.pt:sparse", &["dense"]);
    folder.refuses("--features @compressed.npz", &["arr_0, arr_1", "compressed.npz:KEY"]);
    folder.refuses("--features @all.npz:feets", &["features, labels"]);
    folder.refuses("--features %absent.npy", &["absent.npy", "No such file"]);
    folder.refuses("--features %", &["folder"]);
    folder.write("empty.npy", "").refuses("--features %empty.npy", &["empty"]);
}

#[test]
fn damaged_arrays_are_refused() {
    let folder = Folder::new();
    let read = |name| fs::read(fixture(name)).unwrap();
    for name in ["x.npy", "all.npz", "x.pt", "legacy.pth", "arrays-5.pkl"] {
        let bytes = read(name);
        folder.write("cut", &bytes[..bytes.len() - 30]).refuses("--features %cut", &["truncated"]);
    }
    folder
        .write("twice", read("x.npy").repeat(2))
        .refuses("--features %twice", &["more than once"]);
    let mut flipped = read("all.npz");
    flipped[300] ^= 1;
    folder.write("flipped", flipped).refuses("--features %flipped", &["features.npy", "checksum"]);
}

#[test]
fn a_failure_leaves_the_old_output_and_nothing_else() {
    let folder = Folder::new();
    folder.write("out.bin", "precious").write("x.csv", "1,2\n3,1e39\n");
    folder.refuses("--features %x.csv", &["line 2, column 2", "too large"]);
    assert_eq!(fs::read(folder.path("out.bin")).unwrap(), b"precious");
    assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), 2);
    folder.refuses("--features @x.npy --labels %out.bin", &["one of the inputs"]);
}

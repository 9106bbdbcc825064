//! Tables and arrays in forms that are easy to misread: workbooks, gzip, totals, batches and lists.

use crate::sample::{Folder, assert_labels_fit, features_of, fixture, lines, targets_of};
use flate2::{Compression, write::GzEncoder};
use std::fs;
use std::io::Write;

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_row_of_zero_one_two_under_a_header_is_data() {
    let (folder, rows) = (Folder::new(), "0,1,2\n3,1,1\n0,1,2\n2,2,0\n1,0,0\n1,3,0\n");
    let file = folder.write("x", format!("kids,cars,pets\n{rows}")).pack("--features %x");
    assert_eq!(file.feature_names().unwrap(), ["kids", "cars", "pets"]);
    assert_eq!((file.rows(), &features_of(&file)[0][..]), (6, &[0.0, 1.0, 2.0][..]));

    folder.write("x", rows).refuses("--features %x", &["--first-row header", "--first-row data"]);
    assert_eq!(folder.pack("--features %x --first-row data").rows(), 6);
    assert_eq!(folder.pack("--features %x --first-row header").rows(), 5);
}

#[test]
fn a_row_of_totals_is_refused_by_its_line() {
    let rows = lines(|row| format!("{},{row},{row}.5", ["ant", "bee", "cat"][row % 3]));
    let folder = Folder::new();
    for last in ["Total,66,72", "Summe,66,72.01", ",66,", "Mean,5.5,6", "Subtotal,66,72\nant,1,1"] {
        folder.write("x", format!("label,a,b\n{rows}{last}\n"));
        folder.refuses("--features %x", &["line 14", "total"]);
    }
    folder
        .write("x", format!("label,a,b\nAll,66,72\n{rows}"))
        .refuses("--features %x", &["line 2"]);
    folder.write("x", format!("label,a,b\n{}", rows.replace("cat", "average")));
    assert_eq!(folder.pack("--features %x").class_names().unwrap(), ["ant", "average", "bee"]);
}

#[test]
fn wide_numbers_keep_their_values() {
    let file = Folder::new().pack("--features @keys/wide-decimal.parquet");
    assert_eq!(features_of(&file), [[125.73, u64::MAX as f32], [-125.73, 1.0]]);
}

#[test]
fn lists_of_class_numbers_are_labels_in_every_format() {
    let (folder, flags) = (Folder::new(), "--features @keys/label-lists.parquet --task multi");
    folder.write("y.csv", format!("labels\n{}", "[1]\n\"[0, 2]\"\n".repeat(30)));
    for labels in ["", " --labels @keys/label-lists.json", " --labels %y.csv"] {
        let file = folder.pack(&format!("{flags}{labels}"));
        assert_eq!(targets_of(&file), [[0.0, 1.0, 0.0], [1.0, 0.0, 1.0]].repeat(30), "{labels}");
    }
    let file = folder.pack(&format!("{flags} --labels @keys/label-lists.parquet:pairs"));
    assert_eq!(targets_of(&file), [[1.0, 1.0, 0.0], [1.0, 0.0, 1.0]].repeat(30));

    folder.write("y.json", format!("[{}]", ["[10], [2, 10]"; 30].join(",")));
    folder.write("names", lines(|row| format!("class {row}")));
    let file = folder.pack(&format!("{flags} --labels %y.json --class-names %names"));
    assert_eq!(file.class_names().unwrap(), ["class 2", "class 10"]);
    assert_eq!(targets_of(&file)[0], [0.0, 1.0]);
}

#[test]
fn labels_come_in_batches_as_features_do() {
    for flags in ["batches.pkl", "even-batches.pkl", "pairs.pkl:0 --labels @keys/pairs.pkl:1"] {
        assert_labels_fit(&Folder::new().pack(&format!("--features @keys/{flags}")));
    }
}

#[test]
fn a_refusal_names_its_cause() {
    let folder = Folder::new();
    folder.refuses("--features @keys/plain.joblib", &["joblib.dump", "np.savez"]);
    folder.refuses("--features @keys/compressed.joblib", &["joblib.dump"]);
    folder.refuses("--features @keys/sparse.npz", &["sparse", "toarray"]);
    fs::create_dir_all(folder.path("table/label=ant")).unwrap();
    folder.refuses("--features %table", &["partitioned Parquet", "column label"]);
    folder
        .write("table/label=ant/0.parquet", "")
        .refuses("--features %table/label=ant", &["*.parquet"]);
    for top in ["a,b,label\ncm,kg,\n", "a,b,label\n[1/s],-,\n", "a,b,label\n-,-,\n", "a,b\ncm,kg\n"]
    {
        let row = if top.contains("label") { "1.5,2,x\n" } else { "1.5,2\n" };
        folder.write("x", format!("{top}{}", row.repeat(8)));
        folder.refuses("--features %x", &["line 2", "units"]);
    }
}

#[test]
fn a_sheet_packs_as_its_csv_does() {
    let packed = |flags: &str| Folder::new().pack(flags).fingerprint();
    let clean = packed("--features @keys/saved-twice.csv");
    for key in ["", ":data", ":Data:a..b", ":Data.a,b", ":a..b"] {
        assert_eq!(packed(&format!("--features @keys/one-sheet.xlsx{key}")), clean, "{key}");
    }
    let folder = Folder::new();
    let book = fs::read(fixture("keys/sheets.xlsx")).unwrap();
    folder.write("b", &book).refuses("--features %b", &["X, Y.2", "FILE:SHEET"]);
    folder.refuses("--features %b:X:a,seen", &["line 2", "2020-01-01"]);
    folder.refuses(
        "--features @keys/one-sheet.xlsx --labels @keys/one-sheet.xlsx:Data:a",
        &["SHEET"],
    );
    let file = folder.pack("--features @keys/sheets.xlsx:X:a,b --labels @keys/sheets.xlsx:Y.2");
    assert_labels_fit(&file);
}

#[test]
fn gzipped_text_packs_as_it_does_unpacked() {
    let (folder, read) = (Folder::new(), |name| fs::read(fixture(name)).unwrap());
    let table = read("x-ids.csv");
    // bgzip, and `cat` of two archives, give several members.
    let members = [gzipped(&table[..50]), gzipped(&table[50..])].concat();
    folder.write("x.csv.gz", &members).write("y.json.gz", gzipped(&read("bdd-actions.json")));
    let plain = Folder::new().pack("--features @x-ids.csv --labels @bdd-actions.json");
    let file = folder.pack("--features %x.csv.gz --labels %y.json.gz");
    assert_eq!(file.fingerprint(), plain.fingerprint());
    folder
        .write("x.csv.gz", &members[..members.len() - 9])
        .refuses("--features %x.csv.gz", &["gzip"]);
}

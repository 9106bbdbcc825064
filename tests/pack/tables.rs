//! Text as spreadsheets save it and as people type it.

use crate::sample::{self, CLASSES, Folder, assert_whole, features_of, fixture, labels_of, lines};
use std::fs;

fn each_line(text: &str, change: impl Fn(&str) -> String) -> String {
    text.lines().map(|line| change(line) + "\n").collect()
}

fn commas(text: &str) -> String {
    ",".repeat(text.lines().next().unwrap().matches(',').count())
}

fn decimal_commas(text: &str) -> String {
    text.replace(',', ";").replace('.', ",").replace(",jpg", ".jpg")
}

type Change = fn(&str) -> String;

const CHANGES: [(&str, Change); 14] = [
    ("byte-order mark", |text| format!("\u{feff}{text}")),
    ("CRLF", |text| text.replace('\n', "\r\n")),
    ("CR", |text| text.replace('\n', "\r")),
    ("no last newline", |text| text.trim_end().into()),
    ("tabs", |text| text.replace(',', "\t")),
    ("semicolons and decimal commas", decimal_commas),
    ("Excel's separator line", |text| format!("sep=;\n{}", decimal_commas(text))),
    ("spaces", |text| text.replace(',', " , ")),
    ("quotes", |text| each_line(text, |line| format!("\"{}\"", line.replace(',', "\",\"")))),
    ("empty rows", |text| format!("\n{}", text.replace('\n', &format!("\n\n{}\n", commas(text))))),
    ("empty columns", |text| each_line(text, |line| format!(",{line},,"))),
    ("title", |text| format!("Birds of the marsh\n\n{text}")),
    ("padded title", |text| format!("Birds of the marsh{0}\n{0}\n{text}", commas(text))),
    ("upper-case header", |text| {
        let (header, rest) = text.split_once('\n').unwrap();
        format!("{}\n{rest}", header.to_uppercase().replace('_', " "))
    }),
];

#[test]
fn every_table_packs_as_its_clean_form_does() {
    let read = |name| fs::read_to_string(fixture(name)).unwrap();
    let tables = [
        ("x", read("x-ids.csv").replace(',', ".").replace(';', ",")),
        ("y", read("y-ids.csv")),
        ("c", read("c-ids.tsv").replace('\t', ",")),
        ("names", format!("class_name\n{}\n", CLASSES.join("\n"))),
    ];
    let flags = "--features %x --labels %y --concepts %c --class-names %names";
    for (name, change) in CHANGES {
        let folder = Folder::new();
        for (file, text) in &tables {
            folder.write(file, change(text));
        }
        let packed = folder.try_pack(flags).map_err(|error| format!("{name}: {error:#}"));
        assert_eq!(packed.unwrap().summary.classes, Some(3), "{name}");
        assert_whole(&folder.pack(flags));
    }
}

#[test]
fn tables_without_headers_or_ids_do_too() {
    let features = lines(|row| {
        sample::features()[row].iter().map(f32::to_string).collect::<Vec<_>>().join(",")
    });
    for labels in [lines(|row| (row % 3).to_string()), lines(|row| CLASSES[row % 3].into())] {
        for (name, change) in CHANGES {
            let folder = Folder::new();
            folder.write("x", change(&features)).write("y", change(&labels));
            let file = folder.pack("--features %x --labels %y");
            assert_eq!(features_of(&file), sample::features(), "{name}");
            assert_eq!(labels_of(&file), sample::labels(), "{name}");
        }
    }
}

#[test]
fn words_tags_lists_and_groups_do_too() {
    let cases = [
        ("word-concepts.csv", "--concepts %t --missing no+majority"),
        ("blank-is-no.csv", "--concepts %t --blank absent"),
        ("cosines.csv", "--concepts %t --rescale-concepts"),
        ("unknown-targets.csv", "--labels %t"),
        ("disputed-labels.csv", "--labels %t --missing no+majority"),
        ("y-column.csv", "--labels %t"),
        ("all-text.csv", "--labels %t:diagnosis --groups %t:site"),
        ("split-columns.csv", "--split %t"),
        ("patients.csv", "--groups %t"),
        ("tags-in-a-cell.csv", "--concepts %t"),
        ("vector-in-a-cell.csv", "--concepts %t:embedding --rescale-concepts"),
    ];
    for (file, flags) in cases {
        let clean = fs::read_to_string(fixture("cases").join(file)).unwrap();
        let packed = |text: &str| {
            let folder = Folder::new();
            folder.write("t", text).pack(&format!("--features @cases/x.csv {flags}")).fingerprint()
        };
        // These changes would put a cell's own commas and quotes wrong.
        let suits = |name: &str| !clean.contains('"') || !["quotes", "spaces"].contains(&name);
        for (name, change) in CHANGES.into_iter().filter(|change| suits(change.0)) {
            let text = change(&clean);
            if !(file.starts_with("vector") && text.contains(';')) {
                assert_eq!(packed(&text), packed(&clean), "{file}: {name}");
            }
        }
    }
}

#[test]
fn other_commands_read_tables_with_the_same_tolerance() {
    let folder = Folder::new();
    for (name, change) in CHANGES {
        folder.write("t", change("row,food\n3,good\n5,\n"));
        let table = cbm_auc::pack::TextTable::read(&folder.path("t"), &["row"]).unwrap();
        assert_eq!(table.headings.join(" ").to_lowercase(), "row food", "{name}");
        let cells: Vec<_> = table.rows.into_iter().map(|row| row.1).collect();
        assert_eq!(cells, [["3", "good"], ["5", ""]], "{name}");
    }
}

#[test]
fn utf16_is_read_and_other_encodings_are_named() {
    let folder = Folder::new();
    let text = format!("\u{feff}{}", lines(|row| ["héron", "owl", "wren"][row % 3].into()));
    folder.write("y", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(folder.pack("--features @x.npy --labels %y").class_names().unwrap()[0], "héron");
    folder
        .write("y", b"owl\nh\xe9ron\n")
        .refuses("--features @x.npy --labels %y", &["line 2", "UTF-8"]);
}

#[test]
fn headers_in_any_language_are_found() {
    let rows = lines(|row| format!("{};{}", sample::ids()[11 - row], CLASSES[(11 - row) % 3]));
    let file = Folder::new()
        .write("y", format!("Bild;Art\n{rows}"))
        .pack("--features @x-ids.csv --labels %y");
    assert_eq!(labels_of(&file), sample::labels());
}

#[test]
fn remarks_are_left_out_with_a_note_and_a_concept_may_be_called_path() {
    let folder = Folder::new();
    folder.write(
        "c",
        format!("path,tree,Remarks\n{}", lines(|row| format!("{},1,checked", row % 2))),
    );
    let (file, notes) = folder.pack_with_notes("--features @x.npy --concepts %c");
    assert_eq!(file.concept_names().unwrap(), ["path", "tree"]);
    sample::assert_mentions(&notes, &["not used for --concepts: Remarks"]);
    let flags = "--features @x.npy --labels %c";
    assert_eq!(folder.pack(flags).class_names().unwrap(), ["path", "tree"]);
}

#[test]
fn an_ambiguous_or_broken_table_names_its_line() {
    let cases: [(&str, &[&str]); 11] = [
        ("a\tb\n1,234\t2\n3\t4\n", &["1,234", "line 2", "thousands"]),
        ("a;b\n1,5;2\n3;1.234\n", &["line 2", "line 3", "one decimal mark"]),
        ("a,b\r\n1,2\r\n\r\n3,oops\r\n5,6\r\n7,8\r\n", &["line 4, column b", "\"oops\""]),
        ("1,2\n3,\n5,6\n", &["line 2, column 2", "blank"]),
        ("a,b\n1,2\n3\n5,6\n7,8\n", &["line 3 has 1 cells"]),
        ("a,b\n1,2\n3,4,5\n5,6\n7,8\n", &["line 3 has 3 cells"]),
        ("id,label\n", &["no rows"]),
        ("id,a,b\n", &["no rows"]),
        ("(1.0),(2.0)\n3,4\n5,6\n7,8\n", &["line 1, column 1"]),
        ("a,b,c\n1 cm,2 cm,3 cm\n1,2,3\n4,5,6\n7,8,9\n", &["line 2, column a"]),
        ("\n\n", &["no rows"]),
    ];
    for (text, parts) in cases {
        Folder::new().write("x", text).refuses("--features %x", parts);
    }
    let folder = Folder::new();
    folder.write("y", format!("genus,family\n{}", lines(|_| "a,b".into())));
    folder.refuses("--features @x.npy --labels %y", &["y:COLUMN"]);
    folder.refuses(
        "--features @x.npy --labels @y-ids.csv:kind",
        &["no column `kind`", "file_name, label"],
    );
}

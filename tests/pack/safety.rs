//! What `pack` must not overwrite, leave behind or echo.

use crate::sample::{Folder, fixture, lines};
use cbm_auc::writing::atomic::{self, UNFINISHED_PREFIX};
use std::fs::{self, File};
use std::time::{Duration, SystemTime};

#[test]
fn a_model_a_checkpoint_or_an_input_is_never_overwritten() {
    let folder = Folder::new();
    for name in ["model", "checkpoint"] {
        let bytes = fs::read(fixture(&format!("../run-v1/{name}.safetensors"))).unwrap();
        folder.write("out.bin", &bytes).refuses("--features @x.npy", &["model", "would be lost"]);
        assert_eq!(fs::read(folder.path("out.bin")).unwrap(), bytes);
    }
    folder.write("out.bin", lines(|row| row.to_string()));
    for flag in ["--groups", "--texts", "--split"] {
        folder.refuses(&format!("--features @x.npy {flag} %./out.bin"), &["one of the inputs"]);
    }
}

fn unfinished(folder: &Folder) -> Vec<String> {
    let names = fs::read_dir(folder.0.path())
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.starts_with(UNFINISHED_PREFIX)).collect()
}

#[test]
fn a_write_removes_abandoned_files_and_spares_live_ones() {
    let (folder, mut live) = (Folder::new(), Vec::new());
    atomic::write_with(&folder.path("slow"), |_| {
        live = unfinished(&folder);
        folder.pack("--features @x.npy");
        atomic::remove_abandoned(folder.0.path(), Duration::ZERO);
        assert_eq!((live.len(), unfinished(&folder)), (1, live.clone()));
        Ok(())
    })
    .unwrap();

    // A kill leaves the same file, without its lock. Another machine's may still be in use.
    let [recent, old] = ["recent", "old"].map(|name| format!("{UNFINISHED_PREFIX}{name}"));
    folder.write(&live[0], "half").write(&recent, "half").write(&old, "half");
    let last_week = SystemTime::now() - Duration::from_secs(7 * 24 * 3600);
    File::open(folder.path(&old)).unwrap().set_modified(last_week).unwrap();
    folder.pack("--features @x.npy");
    assert_eq!(unfinished(&folder), [recent]);
}

#[test]
fn no_message_echoes_much_of_its_input() {
    let (folder, long) = (Folder::new(), "\u{1b}long".repeat(40_000));
    let cases = [
        ("x", format!("a,b\n1,2\n3,4\n5,{long}\n"), "--features %x"),
        ("x", format!("{long},b\n1,2\n3,oops\n5,6\n"), "--features %x"),
        ("x", format!("{long},b\n1,2\n3,4\n"), "--features %x:c"),
        ("x", format!("id,label\n{long},1\n"), "--features @x-ids.csv --labels %x"),
        (
            "x",
            lines(|row| if row == 9 { long.clone() } else { "test".into() }),
            "--features @x.npy --split %x",
        ),
        ("x.json", format!("[[1, {long:?}]]").replace("\\u{1b}", ""), "--features %x.json"),
    ];
    for (name, text, flags) in cases {
        let message = format!("{:#}", folder.write(name, text).try_pack(flags).unwrap_err());
        assert!(message.len() < 1500 && !message.contains('\u{1b}'), "{flags}: {}", message.len());
    }
    folder.write("x", format!("a,{long}\n1,word\n1,word\n2,word\n"));
    assert!(folder.pack_with_notes("--features %x").1.len() < 1500);
}

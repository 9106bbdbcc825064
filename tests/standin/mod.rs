//! Runs programs and tests under `scripts/emulate`, whose help lists the settings.
#![allow(dead_code, reason = "each test binary uses a part")]

use std::ffi::OsStr;
use std::process::Command;

/// Tells a test that it is the copy under the stand-in, and with which settings.
const CHILD: &str = "EMULATED_TEST";

/// `program` under the stand-in, with settings such as `"SM=70 CHECK=1"`.
pub fn command(settings: &str, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/emulate"));
    for setting in settings.split_whitespace() {
        let (name, value) = setting.split_once('=').expect("a setting is NAME=VALUE");
        command.env(format!("EMULATE_{name}"), value);
    }
    command.arg(program);
    command
}

/// Runs `body` under the stand-in. A process has one driver, so this starts the calling test again
/// in a child, where only the call with these settings runs its body.
pub fn within(settings: &str, body: impl FnOnce()) {
    const ENDED: &str = "the body has ended";
    if let Ok(wanted) = std::env::var(CHILD) {
        if wanted == settings {
            body();
            println!("{ENDED}");
            std::process::exit(0);
        }
        return;
    }
    let thread = std::thread::current();
    let output = command(settings, std::env::current_exe().unwrap())
        .args([thread.name().unwrap(), "--exact", "--include-ignored", "--nocapture"])
        .env(CHILD, settings)
        .output()
        .unwrap();
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(
        output.status.success() && stdout.contains(ENDED),
        "under the stand-in with {settings}: {}\n{stdout}{stderr}",
        output.status
    );
}

//! Files that appear whole or not at all.

use anyhow::{Context, Result};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

/// How the name of a file that is still being written starts.
pub const UNFINISHED_PREFIX: &str = ".unfinished-";

/// Fills a temporary file beside `path`, and renames it once it is on the disk.
pub fn write_with(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<&File>) -> Result<()>,
) -> Result<()> {
    // Renaming onto a link, a pipe or a device such as /dev/null would replace it.
    let target = path.canonicalize().unwrap_or(path.into());
    let folder = target.parent().filter(|p| !p.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let attempt = || -> Result<()> {
        if target.exists() && !target.is_file() {
            let stream = File::options().write(true).open(&target)?;
            let mut writer = BufWriter::new(&stream);
            return fill(&mut writer).and_then(|()| Ok(writer.flush()?));
        }
        // `File::create_new` gives the usual permissions, where a temporary file would be private.
        let temporary = tempfile::Builder::new()
            .prefix(UNFINISHED_PREFIX)
            .make_in(folder, |path| File::create_new(path))?;
        let mut writer = BufWriter::with_capacity(1 << 20, temporary.as_file());
        fill(&mut writer)?;
        writer.flush()?;
        drop(writer);
        temporary.as_file().sync_all()?;
        temporary.persist(&target)?;
        Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    write_with(path, |file| Ok(file.write_all(bytes.as_ref())?))
}

//! Files that appear whole or not at all, and never in the place of an input.

use crate::error::usage;
use anyhow::{Context, Result};
use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;
use xxhash_rust::xxh3::xxh3_64;

/// How the name of a file that is still being written starts.
pub const UNFINISHED_PREFIX: &str = ".unfinished-";

/// How this machine's unfinished files start. Their writers hold a lock that we are sure to see.
static OWN_PREFIX: LazyLock<String> = LazyLock::new(|| {
    let host = sysinfo::System::host_name().unwrap_or_default();
    format!("{UNFINISHED_PREFIX}{:08x}-", xxh3_64(host.as_bytes()) as u32)
});

/// How long any other unfinished file must lie untouched before it counts as abandoned. A shared
/// disk may not show another machine's locks.
const PATIENCE: Duration = Duration::from_secs(24 * 60 * 60);

/// Refuses an output that is the same file as one of `inputs`, by whatever path or symbolic link.
pub fn refuse_overwriting(
    output: &Path,
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<()> {
    let Some(target) = output.canonicalize().ok().filter(|target| target.is_file()) else {
        return Ok(());
    };
    if inputs
        .into_iter()
        .any(|input| input.as_ref().canonicalize().is_ok_and(|path| path == target))
    {
        usage!("{} is one of the inputs: choose another --out", output.display());
    }
    Ok(())
}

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
        remove_abandoned(folder, PATIENCE);
        let temporary =
            tempfile::Builder::new().prefix(&*OWN_PREFIX).make_in(folder, create_locked)?;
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

/// Makes a file whose lock tells other processes that its writer is alive. It has the usual
/// permissions, where a temporary file would be private.
fn create_locked(path: &Path) -> io::Result<File> {
    let file = File::create_new(path)?;
    // Another process may have taken the file for abandoned in the moment before it was locked.
    // This error makes `tempfile` try again with a new name.
    if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) || !path.exists() {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    Ok(file)
}

/// Removes the unfinished files that killed writers left in `folder`: those that nobody has locked,
/// and that are this machine's or have lain untouched for `patience`. This is only tidying, so a
/// file that cannot be examined, locked or removed is passed over.
pub fn remove_abandoned(folder: &Path, patience: Duration) {
    let remove = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        name.starts_with(UNFINISHED_PREFIX).then_some(())?;
        let touched = entry.metadata().ok().filter(fs::Metadata::is_file)?.modified().ok()?;
        let is_old = touched.elapsed().unwrap_or_default() >= patience;
        (is_old || name.starts_with(&*OWN_PREFIX)).then_some(())?;
        let file = File::options().write(true).open(entry.path()).ok()?;
        file.try_lock().ok()?;
        fs::remove_file(entry.path()).ok()
    };
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        remove(entry);
    }
}

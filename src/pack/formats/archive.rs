//! Zip archives: NumPy's .npz, and what `torch.save` writes.

use super::bundle::{Bundle, Keyed};
use super::tree::Tree;
use super::{npy, objects, pickle};
use crate::pack::array::Bytes;
use anyhow::{Context, Result, bail, ensure};
use flate2::read::DeflateDecoder;
use rawzip::{CompressionMethod, ZipArchive, ZipArchiveEntryWayfinder};
use std::io;
use std::path::{Path, PathBuf};

struct Member {
    name: String,
    archive: Bytes,
    place: ZipArchiveEntryWayfinder,
    method: CompressionMethod,
    /// `torch.save` can be told to leave checksums out.
    has_checksum: bool,
    scratch: PathBuf,
}

impl Member {
    fn bytes(&self) -> Result<Bytes> {
        let archive = ZipArchive::from_slice(&*self.archive)?;
        let entry = archive.get_entry(self.place)?;
        let unpack = || match self.method {
            CompressionMethod::STORE => {
                if self.has_checksum {
                    io::copy(&mut entry.verifying_reader(entry.data()), &mut io::sink())?;
                }
                self.archive.slice(entry.compressed_data_range().0 as usize, entry.data().len())
            }
            CompressionMethod::DEFLATE => Bytes::spool(&self.scratch, |out| {
                io::copy(&mut entry.verifying_reader(DeflateDecoder::new(entry.data())), out)?;
                Ok(())
            }),
            method => bail!("it is compressed by {method}, and only deflate is supported"),
        };
        unpack().with_context(|| format!("cannot unpack {}", self.name))
    }
}

fn members(bytes: &Bytes, scratch: &Path) -> Result<Vec<Member>> {
    let archive = ZipArchive::from_slice(&**bytes)?;
    let members = archive.entries().map(|record| {
        let record = record?;
        Ok(Member {
            name: String::from_utf8_lossy(record.file_path().as_bytes()).into(),
            archive: bytes.clone(),
            place: record.wayfinder(),
            method: record.compression_method(),
            has_checksum: record.crc32() != 0,
            scratch: scratch.into(),
        })
    });
    members.collect()
}

pub fn is_workbook(bytes: &Bytes) -> bool {
    let members = members(bytes, Path::new("")).unwrap_or_default();
    members.iter().any(|member| member.name == "xl/workbook.xml")
}

pub fn open(bytes: &Bytes, scratch: &Path) -> Result<Bundle> {
    let members = members(bytes, scratch).context("the archive is truncated or damaged")?;
    if let Some(pickled) = members.iter().find(|member| member.name.ends_with("/data.pkl")) {
        return objects::bundle(torch_tree(pickled, &members)?, scratch);
    }
    let has = |name: &str| members.iter().any(|member| member.name == name);
    ensure!(
        !has("content.xml") && !has("xl/workbook.bin"),
        "it is an OpenDocument or binary Excel workbook, which pack does not read: save it as .xlsx"
    );
    ensure!(
        !["format.npy", "shape.npy", "data.npy"].into_iter().all(has),
        "it is a sparse matrix of SciPy's, which pack does not read: save matrix.toarray() with np.save"
    );
    let arrays = members.into_iter().filter_map(|member| {
        let key = member.name.strip_suffix(".npy")?.to_owned();
        Some(Keyed::new(&key, move || {
            match &npy::open(&member.bytes()?, &member.scratch)?.entries[..] {
                [only] => (only.load)(),
                _ => bail!("it holds a dict: save its arrays under keys of their own"),
            }
        }))
    });
    let entries: Vec<_> = arrays.collect();
    ensure!(!entries.is_empty(), "it is a zip archive that holds no arrays: unpack it first");
    Ok(entries.into())
}

fn torch_tree(pickled: &Member, members: &[Member]) -> Result<Tree> {
    let (mut tree, _) = pickle::read(&pickled.bytes()?)?;
    let folder = pickled.name.trim_end_matches("data.pkl");
    for member in members {
        match member.name.strip_prefix(folder) {
            Some("byteorder") => tree.big_endian = *member.bytes()? == *b"big",
            Some(name) if name.starts_with("data/") => {
                tree.storages.insert(name["data/".len()..].into(), member.bytes()?);
            }
            _ => {}
        }
    }
    Ok(tree)
}

//! Names the formats that `pack` does not read, and says what to do with each.

use flate2::read::ZlibDecoder;
use std::io::Read;
use std::path::Path;

pub const JOBLIB: &str =
    "it was written by joblib.dump, which pack does not read: save its arrays with np.savez";
const UNPACK: &str = "unpack it first";
const TO_TABLE: &str = "save it as Parquet or CSV";
const TO_ARRAYS: &str = "save its arrays as .npz or HDF5";
const EXTRACT: &str = "engine-extract makes features of images";

/// Where each format's mark stands, the mark, the format, and the advice.
const FORMATS: &[(usize, &[u8], &str, &str)] = &[
    (0, b"\x1f\x8b", "compressed twice with gzip", UNPACK),
    (0, b"X\n\0\0\0", "R's .rds", TO_TABLE),
    (3, b"3\nX\n\0", "R's .RData", TO_TABLE),
    (4, b"1AY&SY", "compressed with bzip2", UNPACK),
    (0, b"\xfd7zXZ\0", "compressed with xz", UNPACK),
    (0, b"\x28\xb5\x2f\xfd", "compressed with Zstandard", UNPACK),
    (0, b"\x04\x22\x4d\x18", "compressed with LZ4", UNPACK),
    (0, b"x\x9c", "compressed with zlib", UNPACK),
    (0, b"7z\xbc\xaf\x27\x1c", "a 7-Zip archive", UNPACK),
    (0, b"Rar!\x1a\x07", "a RAR archive", UNPACK),
    (257, b"ustar\0", "a tar archive", UNPACK),
    (257, b"ustar  \0", "a tar archive", UNPACK),
    (0, b"ARROW1\0", "an Arrow or Feather file", TO_TABLE),
    (0, b"\xff\xff\xff\xff", "an Arrow stream", "save it as Parquet, as Dataset.to_parquet does"),
    (0, b"Obj\x01", "an Avro file", TO_TABLE),
    (0, b"SQLite format 3\0", "an SQLite database", TO_TABLE),
    (0, b"\xd0\xcf\x11\xe0", "an old or locked Excel or Office file", "save it as plain .xlsx"),
    (0, b"<stata_dta>", "a Stata file", TO_TABLE),
    (0, b"$FL2", "an SPSS file", TO_TABLE),
    (12, b"\xc2\xea\x81\x60", "a SAS file", TO_TABLE),
    (0, b"HEADER RECORD*******", "a SAS transport file", TO_TABLE),
    (0, b"MATLAB 5.0 MAT", "a MATLAB file", TO_ARRAYS),
    (0, b"MATLAB 7.3 MAT", "a MATLAB file", TO_ARRAYS),
    (0, b"CDF\x01", "a classic NetCDF file", TO_ARRAYS),
    (0, b"CDF\x02", "a classic NetCDF file", TO_ARRAYS),
    (0, b"\x0e\x03\x13\x01", "an HDF4 file", TO_ARRAYS),
    (0, b"\x89PNG", "a PNG image", EXTRACT),
    (0, b"\xff\xd8\xff", "a JPEG image", EXTRACT),
    (0, b"II*\0", "a TIFF image", EXTRACT),
    (0, b"MM\0*", "a TIFF image", EXTRACT),
    (128, b"DICM\x02\0", "a DICOM image", "pack takes the features that a backbone makes of it"),
    (0, b"%PDF-", "a PDF document", "save its table as CSV"),
    (
        0,
        b"version https://git-lfs",
        "a Git LFS pointer",
        "fetch the file itself with `git lfs pull`",
    ),
    (0, b"<!DOCTYPE html", "a web page", "download the file itself, and not the page about it"),
    (0, b"<!doctype html", "a web page", "download the file itself, and not the page about it"),
];

pub fn describe(bytes: &[u8]) -> Option<String> {
    // joblib compresses its pickle with zlib, whose mark could start a line of text as well.
    let mut first = [0];
    if ZlibDecoder::new(bytes).read_exact(&mut first).is_ok() && first == [super::pickle::PROTO] {
        return Some(JOBLIB.into());
    }
    let has =
        |start: usize, mark: &[u8]| bytes.get(start..).is_some_and(|rest| rest.starts_with(mark));
    let (_, _, format, advice) = FORMATS.iter().find(|format| has(format.0, format.1))?;
    Some(format!("it is {format}, which pack does not read: {advice}"))
}

/// For a folder that is one Parquet table, as Spark, Dask and `partition_cols` write it.
pub fn describe_folder(path: &Path) -> Option<String> {
    let names = path.read_dir().ok()?.flatten().map(|entry| entry.file_name());
    names.filter_map(|name| name.into_string().ok()).find_map(|name| match name.split_once('=') {
        Some((column, _)) => Some(format!(
            "it is a partitioned Parquet folder, whose files lack the column {column}: save it as one file, as pd.read_parquet(FOLDER).to_parquet(FILE) does"
        )),
        None => (name.ends_with(".parquet"))
            .then(|| format!("it is a folder of Parquet files: give them as {}", path.join("*.parquet").display())),
    })
}

//! Names the formats that `pack` does not read, and says what to do with each.

const UNPACK: &str = "unpack it first";
const TO_TABLE: &str = "save it as Parquet or CSV";
const TO_ARRAYS: &str = "save its arrays as .npz or HDF5";
const EXTRACT: &str = "scripts/extract.py makes features of images";

/// Where each format's mark stands, the mark, the format, and the advice.
const FORMATS: &[(usize, &[u8], &str, &str)] = &[
    (0, b"\x1f\x8b", "compressed with gzip (or is R's .rds or .RData)", UNPACK),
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
    (
        0,
        b"\xd0\xcf\x11\xe0",
        "an Excel workbook or another Office file",
        "save it as \"CSV UTF-8\"",
    ),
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
    let has =
        |start: usize, mark: &[u8]| bytes.get(start..).is_some_and(|rest| rest.starts_with(mark));
    let (_, _, format, advice) = FORMATS.iter().find(|format| has(format.0, format.1))?;
    Some(format!("it is {format}, which pack does not read: {advice}"))
}

//! Unpacks Parquet pages that are compressed with Zstandard, which is what Polars writes.
//! The `parquet` crate would need the C library for it.

use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use ruzstd::decoding::StreamingDecoder;
use std::io::Read;

/// Wraps a reader that has been told that its pages are not compressed.
pub struct ZstdPages(pub Box<dyn PageReader>);

impl PageReader for ZstdPages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let Some(mut page) = self.0.get_next_page()? else { return Ok(None) };
        let (bytes, plain_length) = match &mut page {
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
            Page::DataPageV2 { is_compressed: false, .. } => return Ok(Some(page)),
            Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
                (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)
            }
        };
        let damaged = || ParquetError::General("a compressed page is damaged".into());
        let (plain, mut packed) = bytes.split_at_checked(plain_length).ok_or_else(damaged)?;
        let mut unpacked = plain.to_vec();
        while !packed.is_empty() {
            StreamingDecoder::new(&mut packed)
                .map_err(|_| damaged())?
                .read_to_end(&mut unpacked)?;
        }
        *bytes = unpacked.into();
        Ok(Some(page))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.0.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.0.skip_next_page()
    }
}

impl Iterator for ZstdPages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

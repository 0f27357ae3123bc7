//! An old file as the pieces that the new one lacks, so that a small change to a large file takes
//! little room.
//!
//! A delta is a list of pieces. Each has a length and a place in the new file, as two little-endian
//! 64-bit numbers. A piece with no place is followed by its bytes. The last has no length, and is
//! followed by the old file's SHA-256.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::io::{BufReader, BufWriter, Read, Seek, SeekFrom, Write};

use fastcdc::v2020::{ChunkData, StreamCDC};
use sha2::{Digest, Sha256};

const NOWHERE: u64 = u64::MAX;

/// Cuts where the content says, so that an insertion moves no later cut.
fn chunks(file: &File) -> impl Iterator<Item = io::Result<ChunkData>> {
    StreamCDC::new(file, 2 << 10, 8 << 10, 64 << 10).map(|chunk| chunk.map_err(io::Error::from))
}

fn write_piece(delta: &mut impl Write, length: u64, place: u64, bytes: &[u8]) -> io::Result<()> {
    [&length.to_le_bytes(), &place.to_le_bytes(), bytes]
        .iter()
        .try_for_each(|part| delta.write_all(part))
}

/// False, with the delta unfinished, once it would hold more than `most` of the old file's bytes.
pub(super) fn write(old: &File, new: &File, delta: &File, most: u64) -> io::Result<bool> {
    let mut places = HashMap::new();
    for chunk in chunks(new) {
        let chunk = chunk?;
        places
            .entry(Sha256::digest(&chunk.data))
            .or_insert(chunk.offset);
    }
    let mut delta = BufWriter::new(delta);
    let mut whole = Sha256::new();
    let mut held = 0;
    for chunk in chunks(old) {
        let bytes = chunk?.data;
        whole.update(&bytes);
        match places.get(&Sha256::digest(&bytes)) {
            Some(place) => write_piece(&mut delta, bytes.len() as u64, *place, &[])?,
            None => {
                held += bytes.len() as u64;
                write_piece(&mut delta, bytes.len() as u64, NOWHERE, &bytes)?;
            }
        }
        if held > most {
            return Ok(false);
        }
    }
    write_piece(&mut delta, 0, NOWHERE, &whole.finalize())?;
    delta.flush().and(Ok(true))
}

/// False if `new` is no longer the file that the delta was made against.
pub(super) fn apply(delta: &File, mut new: &File, old: &File) -> io::Result<bool> {
    let mut delta = BufReader::new(delta);
    let mut old = BufWriter::new(old);
    let mut whole = Sha256::new();
    loop {
        let mut numbers = [[0; 8]; 2];
        delta.read_exact(numbers.as_flattened_mut())?;
        let [length, place] = numbers.map(u64::from_le_bytes);
        let mut bytes = Vec::new();
        if length == 0 {
            delta.read_to_end(&mut bytes)?;
            return old.flush().and(Ok(*bytes == *whole.finalize()));
        } else if place == NOWHERE {
            (&mut delta).take(length).read_to_end(&mut bytes)?;
        } else {
            new.seek(SeekFrom::Start(place))?;
            new.take(length).read_to_end(&mut bytes)?;
        }
        whole.update(&bytes);
        old.write_all(&bytes)?;
    }
}

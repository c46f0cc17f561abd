//! A text kept in pieces, so that a rewritten request can share the client's bytes.

use std::{collections::VecDeque, io::IoSlice};

use bytes::{Buf, Bytes};

#[derive(Clone, Debug, Default)]
pub struct Pieces {
    pieces: VecDeque<Bytes>,
    remaining: usize,
}

impl Pieces {
    pub fn push(&mut self, piece: Bytes) {
        self.remaining += piece.len();
        if !piece.is_empty() {
            self.pieces.push_back(piece);
        }
    }

    pub fn joined(mut self) -> Bytes {
        self.copy_to_bytes(self.remaining)
    }
}

impl From<Bytes> for Pieces {
    fn from(bytes: Bytes) -> Self {
        let mut pieces = Self::default();
        pieces.push(bytes);
        pieces
    }
}

impl Buf for Pieces {
    fn remaining(&self) -> usize {
        self.remaining
    }

    fn chunk(&self) -> &[u8] {
        self.pieces.front().map_or(&[], |piece| piece)
    }

    fn chunks_vectored<'p>(&'p self, slices: &mut [IoSlice<'p>]) -> usize {
        for (slice, piece) in slices.iter_mut().zip(&self.pieces) {
            *slice = IoSlice::new(piece);
        }
        slices.len().min(self.pieces.len())
    }

    fn advance(&mut self, mut count: usize) {
        self.remaining -= count;
        while let Some(passed) = self.pieces.pop_front_if(|piece| piece.len() <= count) {
            count -= passed.len();
        }
        if let Some(piece) = self.pieces.front_mut() {
            piece.advance(count);
        }
    }
}

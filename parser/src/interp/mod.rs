//! The reference interpreter of the blocks.

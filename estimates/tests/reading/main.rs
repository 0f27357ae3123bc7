//! The R and Python output was printed by the real programs, on the example wage panel. Stata's is
//! written in its layouts, with invented data.
#![cfg(test)]

mod find;
mod fuzz;
mod lines;
mod output;
mod p_range;
mod python;
mod r;
mod result;
mod stata;
mod written;

//! What the programs under bin/ share: the board, the web server and the pages.
#![no_std]

pub mod board;
pub mod pages;
pub mod server;

//! One file for each command: its arguments, and what it does with them.

mod as_tools;
pub mod audit;
pub mod build;
pub mod changes;
pub mod check;
pub mod clean;
pub mod configure;
pub mod estimates;
pub mod export;
pub mod fanout;
pub mod init;
pub mod mail;
pub mod manual;
pub mod mcp;
pub mod publish;
pub mod report;
pub mod run;
pub mod status;
pub mod task;
pub mod team;
pub mod undo;
pub mod verify;
pub mod wait;

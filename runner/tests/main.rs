//! Tests that drive the real `litrun` program. They are one program, so that they link once.

mod affected;
mod build_systems;
mod cli;
mod configs;
mod dialects;
mod docs;
mod layers;
mod lint;
mod mend;
mod profile;
mod python;
mod review;
mod sandbox;
mod shell;
mod signals;
mod update;
mod vet;
mod warm;

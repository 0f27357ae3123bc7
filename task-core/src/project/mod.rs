//! What a project says beside its tasks: settings, rules, slots, secrets and who wrote which file.

pub(crate) mod front_matter;
pub(crate) mod live_settings;
pub mod model_scripts;
pub(crate) mod rules;
pub mod secrets;
pub mod settings;
pub(crate) mod slots;
pub(crate) mod tool_limit;
pub(crate) mod writer;

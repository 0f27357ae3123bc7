//! On WSL, a Windows program such as Stata sees only the variables that `WSLENV` lists.

/// The user's own list, and then Dawnboard's variables among `names`. `/p` has a path spelt as
/// Windows does.
pub(super) fn shared_variables<'a>(own: &str, names: impl Iterator<Item = &'a str>) -> String {
    let is_path = |name: &str| ["DAWNBOARD_RESULT", "DAWNBOARD_DEPENDENCIES"].contains(&name);
    let ours = names
        .filter(|name| name.starts_with("DAWNBOARD_"))
        .map(|name| {
            if is_path(name) {
                format!("{name}/p")
            } else {
                name.to_owned()
            }
        });
    system::text::join(
        own.split(':')
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
            .chain(ours),
        ":",
    )
}

//! The prices and context sizes that ship with the product. `scripts/prices.py` writes the table.

use task_core::settings::Price;

const TABLE: &str = include_str!("prices.tsv");

#[derive(Clone, Default)]
pub struct Listing {
    pub context_tokens: Option<u32>,
    /// Each holds for a prompt with more tokens than its number. They rise.
    pub prices: Vec<(u64, Price)>,
}

/// A snapshot such as `-20260115` or `-2026-01-15` costs what its model does.
fn undated(model: &str) -> Option<&str> {
    [9, 11].into_iter().find_map(|length| {
        let (stem, date) = model.split_at_checked(model.len().checked_sub(length)?)?;
        (date.starts_with("-20")
            && date
                .bytes()
                .all(|byte| byte.is_ascii_digit() || byte == b'-'))
        .then_some(stem)
    })
}

fn listed(provider: Option<&str>, model: &str) -> Option<Listing> {
    let rows = TABLE
        .lines()
        .filter(|line| !line.starts_with('#') && line.contains(model));
    let rows = rows.map(|line| Vec::from_iter(line.split('\t')));
    let is_it = |row: &Vec<&str>| {
        provider.is_none_or(|name| row[0] == name) && row[1].split(' ').any(|name| name == model)
    };
    let rows = Vec::from_iter(rows.filter(is_it));
    let first = rows.first()?;
    let price = |row: &Vec<&str>| {
        let [input, output, cache_read, cache_write] =
            [4, 5, 6, 7].map(|at| row.get(at)?.parse().ok());
        Some((
            row[3].parse().ok()?,
            Price {
                input: input?,
                output: output?,
                cache_read,
                cache_write,
            },
        ))
    };
    let mut prices: Vec<(u64, Price)> = rows
        .iter()
        .filter(|row| row[..2] == first[..2])
        .filter_map(price)
        .collect();
    // Two services of one vendor may list the same model.
    prices.sort_by_key(|(start, _)| *start);
    prices.dedup_by_key(|(start, _)| *start);
    Some(Listing {
        context_tokens: first[2].parse().ok(),
        prices,
    })
}

/// A gateway is taken to charge the maker's price, but may serve a smaller context.
pub(super) fn find(provider: &str, model: &str) -> Listing {
    let model = model.to_lowercase();
    let is_gateway = provider == "openai-compatible";
    let mut names = [model.as_str()].into_iter().chain(undated(&model));
    let listing = names
        .find_map(|name| listed((!is_gateway).then_some(provider), name))
        .unwrap_or_default();
    Listing {
        context_tokens: listing.context_tokens.filter(|_| !is_gateway),
        ..listing
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::presets::PRESETS;

    #[test]
    fn each_hosted_default_has_a_price_and_a_context_and_a_local_model_has_none() {
        for preset in PRESETS.iter().filter(|preset| preset.needs_key) {
            for listing in preset.model.iter().map(|model| find(preset.name, model)) {
                assert!(
                    listing.context_tokens.is_some() && listing.prices[0].0 == 0,
                    "{}",
                    preset.name
                );
            }
        }
        assert_eq!(find("openai", "gpt-6.2-sol-2026-11-02").prices.len(), 2);
        assert!(find("ollama", "deepseek-flash").prices.is_empty());
        assert!(find("openai", "gpt-6.2-so").prices.is_empty());
    }
}

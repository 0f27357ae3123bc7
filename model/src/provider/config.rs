//! Which model, where, and with what key: from flags, then the environment, then the settings.

use std::process::Command;

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use system::{Result, invalid, text};
use task_core::settings;
use task_core::settings::Settings;

use super::catalog::{self, Listing};
use super::presets::{Api, PRESETS, Preset};
use crate::http::via_proxy;
use crate::keys::{CUSTOM_HEADERS, Keys, OWN_VARIABLE};

const ANTHROPIC_VERSION: &str = "2026-10-21";
/// Gateways may not know the current version, so they get the older one, with its `x-api-key`.
const OLDER_ANTHROPIC_VERSION: &str = "2023-06-01";

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Model", about = None, long_about = None)]
pub struct ModelFlags {
    /// anthropic, openai, openai-compatible, or a preset such as deepseek or ollama [env:
    /// DAWNBOARD_PROVIDER]
    #[arg(long, global = true)]
    provider: Option<String>,
    /// The model's id [env: DAWNBOARD_MODEL]
    #[arg(long, global = true)]
    model: Option<String>,
    /// Without /v1 for anthropic, with it for the others. The key comes from DAWNBOARD_API_KEY
    /// [env: DAWNBOARD_BASE_URL]
    #[arg(long, global = true, value_name = "URL")]
    base_url: Option<String>,
}

impl ModelFlags {
    pub fn pass_to(&self, command: &mut Command) {
        let given = [
            ("DAWNBOARD_PROVIDER", &self.provider),
            ("DAWNBOARD_MODEL", &self.model),
            ("DAWNBOARD_BASE_URL", &self.base_url),
        ];
        command.envs(
            given
                .into_iter()
                .filter_map(|(name, value)| Some((name, value.as_ref()?))),
        );
    }
}

pub struct Config {
    pub preset: &'static Preset,
    pub model: String,
    /// The base, with no slash at its end.
    pub url: String,
    pub headers: HeaderMap,
    pub has_key: bool,
    pub listing: Listing,
    pub settings: settings::Model,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty())
}

impl Config {
    /// The inner error means that no model is set up; the outer, that the setup is wrong.
    pub fn resolve(
        flags: &ModelFlags,
        all: &Settings,
        keys: &Keys,
        id: Option<&str>,
    ) -> Result<Result<Self>> {
        let settings = all.model.clone();
        let pick = |flag: &Option<String>, name, setting: &Option<String>| {
            flag.clone().or_else(|| variable(name)).or(setting.clone())
        };
        let preset = match pick(&flags.provider, "DAWNBOARD_PROVIDER", &settings.provider) {
            Some(name) => named(&name)?,
            None => match by_key(keys)? {
                Some(preset) => preset,
                None if keys.get(OWN_VARIABLE).is_some() => {
                    return Ok(Err(invalid!(
                        "{OWN_VARIABLE} is set but no provider is; set DAWNBOARD_PROVIDER or \
                         --provider"
                    )));
                }
                None => {
                    return Ok(Err(invalid!(
                        "no model is set: export ANTHROPIC_API_KEY or OPENAI_API_KEY, or \
                         DAWNBOARD_PROVIDER with {OWN_VARIABLE}"
                    )));
                }
            },
        };

        let vendor_url = preset
            .url_variables
            .iter()
            .find_map(|name| variable(name))
            .map(|url| base(&url))
            .transpose()?;
        let given_url = pick(&flags.base_url, "DAWNBOARD_BASE_URL", &settings.base_url)
            .map(|url| base(&url))
            .transpose()?;
        let url = given_url
            .or(vendor_url.clone())
            .unwrap_or_else(|| preset.url.to_owned());
        let is_vendors = url == preset.url
            || preset.url_abroad == Some(&url)
            || Some(&url) == vendor_url.as_ref();
        let vendor_key = preset
            .keys
            .iter()
            .find_map(|name| Some((*name, keys.get(name)?)));
        let key = keys
            .get(OWN_VARIABLE)
            .map(|key| (OWN_VARIABLE, key))
            .or(vendor_key.filter(|_| is_vendors));
        if key.is_none() && (preset.needs_key || (url == preset.url && !preset.keys.is_empty())) {
            return Ok(Err(match vendor_key {
                Some((name, _)) => {
                    invalid!(
                        "{name} is only sent to its vendor, not to {}; set {OWN_VARIABLE}",
                        shown(&url)
                    )
                }
                None => invalid!(
                    "no key is set for {}: export {OWN_VARIABLE} or {}",
                    preset.name,
                    preset.keys[0]
                ),
            }));
        }

        let model = id
            .map(str::to_owned)
            .or_else(|| pick(&flags.model, "DAWNBOARD_MODEL", &settings.model));
        let Some(model) = model.or(preset.model.map(str::to_owned)) else {
            return Ok(Err(invalid!(
                "no model is named for {}: set DAWNBOARD_MODEL or --model",
                preset.name
            )));
        };
        let mut listing = catalog::find(preset.name, &model);
        if let Some(price) = all.prices.get(&model) {
            listing.prices = vec![(0, *price)];
        }
        if all.budget.cost.is_some() && listing.prices.is_empty() {
            return Err(invalid!(
                "[budget] caps the cost, but {model} has no price; add [prices.\"{model}\"] to \
                 dawnboard.toml"
            ));
        }
        let custom = keys
            .get(CUSTOM_HEADERS)
            .filter(|_| is_vendors && preset.api == Api::Messages);
        let headers = headers(preset, url == preset.url, key, custom, &settings)?;
        Ok(Ok(Self {
            preset,
            model,
            url,
            headers,
            has_key: key.is_some(),
            listing,
            settings,
        }))
    }

    /// The URL as it may be shown and stored, with any proxy on the way to it.
    pub(crate) fn route(&self) -> String {
        shown(&self.url) + &via_proxy(&self.url)
    }
}

fn named(name: &str) -> Result<&'static Preset> {
    let letters = |name: &str| {
        name.replace(|c: char| !c.is_alphanumeric(), "")
            .to_lowercase()
    };
    PRESETS
        .iter()
        .find(|preset| letters(preset.name) == letters(name))
        .ok_or_else(|| {
            invalid!(
                "unknown provider {name:?}; choose one of {}",
                text::join(PRESETS.iter().map(|preset| preset.name), ", ")
            )
        })
}

fn by_key(keys: &Keys) -> Result<Option<&'static Preset>> {
    let has_key = |preset: &&Preset| {
        preset.needs_key && preset.keys.iter().any(|name| keys.get(name).is_some())
    };
    match PRESETS.iter().filter(has_key).collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [only] => Ok(Some(only)),
        ref several => {
            let names = text::join(several.iter().map(|preset| preset.name), ", ");
            Err(invalid!(
                "keys of several vendors are set ({names}); choose one with --provider or \
                 DAWNBOARD_PROVIDER"
            ))
        }
    }
}

fn base(url: &str) -> Result<String> {
    match Url::parse(url) {
        Ok(parsed) if matches!(parsed.scheme(), "http" | "https") => {
            Ok(url.trim_end_matches('/').to_owned())
        }
        _ => Err(invalid!(
            "the base URL {url:?} is not a URL; start it with http:// or https://"
        )),
    }
}

fn shown(url: &str) -> String {
    let Ok(mut url) = Url::parse(url) else {
        return url.to_owned();
    };
    let _ = (url.set_username(""), url.set_password(None));
    url.as_str().trim_end_matches('/').to_owned()
}

fn headers(
    preset: &Preset,
    is_official: bool,
    key: Option<(&str, &str)>,
    custom: Option<&str>,
    settings: &settings::Model,
) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    let mut add = |name: &str, value: &str, source: &str| {
        let value = HeaderValue::from_str(value.trim())
            .ok()
            .filter(|_| value.is_ascii());
        let (name, mut value) =
            (HeaderName::try_from(name.trim()).ok().zip(value)).ok_or_else(|| {
                invalid!("{source} holds a character that a header cannot carry; copy it again")
            })?;
        value.set_sensitive(true);
        headers.insert(name, value);
        Result::<()>::Ok(())
    };
    let mut is_bearer = true;
    if preset.api == Api::Messages {
        let usual = if is_official {
            ANTHROPIC_VERSION
        } else {
            OLDER_ANTHROPIC_VERSION
        };
        let version = settings.anthropic_version.as_deref().unwrap_or(usual);
        add("anthropic-version", version, "anthropic_version")?;
        let is_token = key.is_some_and(|(name, _)| name == "ANTHROPIC_AUTH_TOKEN");
        is_bearer = settings
            .anthropic_bearer
            .unwrap_or(is_token || version != OLDER_ANTHROPIC_VERSION);
    }
    match key {
        Some((source, key)) if is_bearer => add("authorization", &format!("Bearer {key}"), source)?,
        Some((source, key)) => add("x-api-key", key, source)?,
        None => {}
    }
    for (name, value) in custom
        .unwrap_or_default()
        .lines()
        .filter_map(|line| line.split_once(':'))
    {
        add(name, value, CUSTOM_HEADERS)?;
    }
    Ok(headers)
}

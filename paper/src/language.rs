//! The languages that reports and tables are written in.

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Language {
    #[default]
    En,
    Zh,
}

impl Language {
    pub fn of_locale() -> Self {
        let locale = ["LC_ALL", "LC_MESSAGES", "LANG"]
            .into_iter()
            .filter_map(|name| std::env::var(name).ok())
            .find(|value| !value.is_empty());
        if locale.is_some_and(|locale| locale.starts_with("zh")) {
            Self::Zh
        } else {
            Self::En
        }
    }

    pub fn yes_or_no(self, holds: bool) -> &'static str {
        if holds {
            self.pick("Yes", "是")
        } else {
            self.pick("No", "否")
        }
    }

    pub fn pick<T>(self, english: T, chinese: T) -> T {
        if self == Self::En { english } else { chinese }
    }
}

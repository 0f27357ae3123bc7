use std::fmt;

use serde::{Serialize, Serializer};
use system::{Glob, Name, Result, invalid};

/// Who may take a task: globs over teammates' names, or `user`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub struct Pool(Vec<String>);

impl Pool {
    pub fn new(mut patterns: Vec<String>) -> Result<Self> {
        if patterns
            .iter()
            .any(|pattern| pattern.eq_ignore_ascii_case("user"))
        {
            if patterns.len() > 1 {
                return Err(invalid!(
                    "mixes `user` with teammates; a task is either a person's decision or theirs"
                ));
            }
            return Ok(Self(vec!["user".to_owned()]));
        }
        if patterns == ["*"] {
            patterns.clear();
        }
        for pattern in patterns
            .iter()
            .filter(|pattern| pattern.contains(['[', '{', '}', '\\']))
        {
            Glob::new(pattern).map_err(|error| invalid!("is wrong: {error}"))?;
        }
        Ok(Self(patterns))
    }

    pub fn is_user(&self) -> bool {
        self.0 == ["user"]
    }

    /// Compiles its globs, so callers with many tasks remember the answer for each pool.
    pub fn admits(&self, name: &Name) -> bool {
        let matches =
            |pattern: &String| Glob::new(pattern).is_ok_and(|glob| glob.matches(name.as_str()));
        self.0.is_empty()
            || (!self.is_user() && self.0.iter().any(|p| p == name.as_str() || matches(p)))
    }
}

impl TryFrom<serde_json::Value> for Pool {
    type Error = system::Error;

    fn try_from(value: serde_json::Value) -> Result<Self> {
        Self::new(system::key::list(value)?)
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&if self.0.is_empty() {
            "*".to_owned()
        } else {
            self.0.join(", ")
        })
    }
}

impl Serialize for Pool {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // As one string, a pattern with a separator in it would be split when it is read again.
        let is_plain = |pattern: &String| {
            system::key::list(pattern.as_str().into()).is_ok_and(|items| items == [pattern.clone()])
        };
        if self.0.len() > 1 || !self.0.iter().all(is_plain) {
            self.0.serialize(serializer)
        } else {
            serializer.collect_str(self)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_match_names_by_character() {
        let admits = |pattern: &str, name: &str| {
            Pool::new(vec![pattern.into()])
                .unwrap()
                .admits(&name.parse().unwrap())
        };
        assert!(admits("*", "a") && admits("runner-*", "runner-1") && admits("r-{1,2}", "r-2"));
        assert!(
            admits("回归?", "回归甲") && admits("回归[甲乙]", "回归乙") && admits("回*", "回归")
        );
        assert_eq!(
            serde_json::json!(Pool::new(vec!["r-[1,2]".into()]).unwrap()),
            serde_json::json!(["r-[1,2]"])
        );
        assert!(
            !admits("回归[甲乙]", "回归丙")
                && !admits("runner-*", "writer")
                && !admits("User", "a")
        );
    }
}

//! An agent that stops in plain words has not said whether it did the task, so it is asked once.

pub(super) const QUESTION: &str = "Is the task done? Call finish, with status done if it is, or \
                                   with status blocked if you could not do it.";

const GIVING_UP: &[&str] = &[
    "blocked",
    "not done",
    "could not",
    "couldn't",
    "cannot",
    "can't",
    "can not",
    "unable to",
    "not able to",
    "wasn't able",
    "fail",
    "missing",
    "denied",
    "not found",
    "no such",
    "does not exist",
    "stopping",
    "please ",
    "sorry",
    "gave up",
    "无法",
    "不能",
    "未能",
    "没能",
    "没法",
    "未完成",
    "找不到",
    "不存在",
    "失败",
    "抱歉",
    "请提供",
];

/// Whether an agent that answers the question in words too has done the task. Doubt goes to a
/// person.
pub(super) fn is_done(first: &str, second: &str) -> bool {
    let [first, second] =
        [first, second].map(|words| words.trim().to_lowercase().replace('’', "'"));
    let gives_up = |words: &str| {
        words.ends_with(['?', '？']) || GIVING_UP.iter().any(|sign| words.contains(sign))
    };
    let word = second
        .split(|c: char| !c.is_alphabetic())
        .find(|word| !["", "status"].contains(word));
    match word.unwrap_or_default() {
        "done" | "yes" | "完成" | "已完成" => !second.contains("not done"),
        "no" | "否" | "没有" => false,
        _ => !gives_up(&first) && !gives_up(&second),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_count_as_done_only_if_nothing_in_them_says_otherwise() {
        for (first, second, done) in [
            ("There are 12 rows.", "There are 12 rows.", true),
            (
                "The old code could not parse dates; it now does.",
                "Status: done",
                true,
            ),
            ("I could not do this.", "ok", false),
            ("Here is what I found.", "No, the data is missing.", false),
            ("Which file do you mean?", "Which file do you mean?", false),
            ("The tests still fail.", "The tests still fail.", false),
            (
                "Please provide the path.",
                "Please provide the path.",
                false,
            ),
            ("找不到数据，无法回归。", "好的", false),
        ] {
            assert_eq!(is_done(first, second), done, "{first}");
        }
    }
}

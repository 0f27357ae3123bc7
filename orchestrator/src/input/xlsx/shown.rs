//! A cell's value as text: what the user sees, wherever that loses nothing.

use calamine::Data;

/// A format that adds digits or letters of its own, as in `000-0000` or `"No. "0`, and is not
/// applied.
pub(super) fn hides_text(value: &Data, format: &str) -> bool {
    let whole = format.split(['.', ';']).next().unwrap_or_default();
    let is_number = matches!(value, Data::Float(_) | Data::Int(_));
    let has_letters = format
        .split('"')
        .skip(1)
        .step_by(2)
        .any(|quoted| quoted.contains(char::is_alphanumeric));
    is_number
        && !is_code(format)
        && (has_letters || whole.matches('0').count() > 1 && !whole.contains('['))
}

/// Pads a whole number with zeros, as for a stock code.
fn is_code(format: &str) -> bool {
    format.len() > 1 && format.bytes().all(|byte| byte == b'0')
}

pub(super) fn as_text(value: Data, format: &str) -> String {
    match value {
        Data::Float(number) if is_code(format) && number >= 0.0 && number.fract() == 0.0 => {
            format!("{number:0width$.0}", width = format.len().min(255))
        }
        // A spreadsheet shows fifteen digits, and so hides the tail of 0.1 + 0.2.
        Data::Float(number) => format!("{number:.14e}")
            .parse()
            .unwrap_or(number)
            .to_string(),
        Data::DateTime(time) if time.is_duration() => {
            format!("{}s", (time.as_f64() * 86_400.0).round())
        }
        Data::DateTime(time) if (0.0..1.0).contains(&time.as_f64()) => {
            let seconds = (time.as_f64() * 86_400.0).round() as u32;
            format!(
                "{:02}:{:02}:{:02}",
                seconds / 3600,
                seconds / 60 % 60,
                seconds % 60
            )
        }
        Data::DateTime(time) => match time.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, _) => format!("{year:04}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, _) => {
                format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
            }
        },
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_keeps_its_zeros_and_a_measure_its_digits() {
        for (number, format, text, is_hidden) in [
            (1.0, "000000", "000001", false),
            (1.5, "000", "1.5", false),
            (0.1234, "0.00", "0.1234", false),
            (1234.0, "#,##0", "1234", false),
            (1.0, "[$-409]0", "1", false),
            (1234567.0, "000-0000", "1234567", true),
            (1.0, "000000\".SZ\"", "1", true),
        ] {
            let value = Data::Float(number);
            assert_eq!(
                (hides_text(&value, format), as_text(value, format).as_str()),
                (is_hidden, text),
                "{format}"
            );
        }
    }
}

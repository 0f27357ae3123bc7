//! Bytes as text, in whatever encoding they were saved.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

/// The detector is slow, and sure long before this.
const SAMPLE_BYTES: usize = 1 << 16;
/// Under twenty Chinese characters, it often takes them for another language's.
const FEW_BYTES: usize = 40;

fn detect(bytes: &[u8]) -> &'static Encoding {
    let sample = &bytes[Encoding::ascii_valid_up_to(bytes).saturating_sub(64)..];
    let is_whole = sample.len() <= SAMPLE_BYTES;
    let sample = &sample[..sample.len().min(SAMPLE_BYTES)];
    let may_be_brief_chinese = sample.iter().filter(|byte| !byte.is_ascii()).count() < FEW_BYTES
        && sample.windows(2).any(|pair| matches!(pair, [0xb0..=0xd7, 0xa1..=0xfe]));
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, is_whole);
    detector.guess(may_be_brief_chinese.then_some(b"cn"), Utf8Detection::Allow)
}

/// The text, and the name of its encoding if that is not UTF-8. `None` if it is not text.
pub fn decode_named(bytes: &[u8]) -> Option<(Cow<'_, str>, Option<&'static str>)> {
    let encoding = if str::from_utf8(bytes).is_ok() { UTF_8 } else { detect(bytes) };
    let (text, used, is_damaged) = encoding.decode(bytes);
    (!is_damaged && !text.contains('\0')).then(|| (text, (used != UTF_8).then(|| used.name())))
}

/// Decodes as editors save. `None` if it is not text.
pub fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    decode_named(bytes).map(|(text, _)| text)
}

/// A command's output, which may be cut anywhere. It is UTF-8 unless most of what is not ASCII says otherwise.
pub fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    let is_mostly_utf8 = || {
        let count = |chunk: std::str::Utf8Chunk| {
            chunk.valid().bytes().filter(|byte| *byte >= 0xe0).count() as i64 - i64::from(!chunk.invalid().is_empty())
        };
        bytes.utf8_chunks().map(count).sum::<i64>() >= 0
    };
    if str::from_utf8(bytes).is_ok() || is_mostly_utf8() { UTF_8 } else { detect(bytes) }.decode(bytes).0
}

#[cfg(test)]
mod tests {
    use encoding_rs::{BIG5, EUC_KR, GBK, SHIFT_JIS, WINDOWS_1252};

    use super::*;

    #[test]
    fn text_is_read_as_it_was_saved_and_its_encoding_named() {
        for (encoding, words) in [
            (GBK, "甲"),
            (GBK, "工资"),
            (GBK, "以小时工资的对数为被解释变量，按个人聚类，并控制年份固定效应"),
            (WINDOWS_1252, "Educação e população"),
            (WINDOWS_1252, "Don’t drop outliers"),
            (WINDOWS_1252, "Größe der Städte"),
            (EUC_KR, "노동조합 가입이 시간당 임금에 미치는 효과를 개인 고정효과로 추정한다"),
            (BIG5, "以每小時工資的對數為被解釋變數，按個人分群，並控制年份固定效果"),
            (SHIFT_JIS, "賃金の回帰分析"),
        ] {
            let text = format!("id,title\r\na,{words}\r\n");
            let bytes = encoding.encode(&text).0;
            assert_eq!(decode_named(&bytes), Some((text.as_str().into(), Some(encoding.name()))));
            assert_eq!(lossy(&bytes), text);
        }
    }

    #[test]
    fn a_byte_order_mark_decides_and_is_dropped() {
        let utf16: Vec<u8> = "\u{feff}id,标题".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(decode_named(&utf16), Some(("id,标题".into(), Some("UTF-16LE"))));
        assert_eq!(decode_named("\u{feff}id,标题".as_bytes()), Some(("id,标题".into(), None)));
        assert_eq!(decode(b"\x7fELF\0\0"), None);
    }

    #[test]
    fn output_that_is_cut_inside_a_character_stays_utf8() {
        assert_eq!(lossy(&"耐心资本回归".as_bytes()[1..17]), "\u{fffd}\u{fffd}心资本回\u{fffd}");
    }
}

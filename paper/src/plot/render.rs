//! From SVG to PDF and PNG, with the machine's fonts.

use std::collections::BTreeSet;

use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg;
use resvg::usvg::fontdb::{Database, Family, Query};
use resvg::usvg::{FontResolver, Group, Node, Tree};
use system::{Result, invalid};

use super::canvas::FONTS;

/// SVG has 96 units to the inch, and journals ask for 300 dots.
const UNITS: f32 = 96.0;
const DOTS: f32 = 300.0;
const PDF_VERSION: &[u8] = b"%PDF-1.5";
/// Tried for what the first font lacks, before any font that happens to have it.
const FALLBACKS: [&str; 7] = [
    "DejaVu Sans",
    "Noto Sans CJK SC",
    "Source Han Sans SC",
    "PingFang SC",
    "Microsoft YaHei",
    "WenQuanYi Micro Hei",
    "WenQuanYi Zen Hei",
];

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Format {
    Svg,
    Pdf,
    Png,
}

fn options() -> Result<usvg::Options<'static>> {
    let mut fonts = Database::new();
    fonts.load_system_fonts();
    let find = |fonts: &Database, name: &str| {
        fonts.query(&Query {
            families: &[Family::Name(name)],
            ..Query::default()
        })
    };
    let family = FONTS
        .iter()
        .chain(&FALLBACKS)
        .find(|name| find(&fonts, name).is_some())
        .map(|name| name.to_string())
        .or_else(|| {
            fonts
                .faces()
                .filter_map(|face| Some(face.families.first()?.0.clone()))
                .min()
        });
    fonts.set_sans_serif_family(family.ok_or_else(|| {
        invalid!(
            "this machine has no fonts; install one (on Debian, fonts-liberation), or write SVG"
        )
    })?);
    let any = FontResolver::default_fallback_selector();
    let select_fallback: usvg::FallbackSelectionFn = Box::new(move |c, tried, fonts| {
        FALLBACKS
            .iter()
            .filter_map(|name| find(fonts, name))
            .find(|id| !tried.contains(id))
            .or_else(|| any(c, tried, fonts))
    });
    let font_resolver = FontResolver {
        select_fallback,
        ..FontResolver::default()
    };
    Ok(usvg::Options {
        fontdb: fonts.into(),
        font_resolver,
        ..usvg::Options::default()
    })
}

/// Collects the characters that would be drawn as empty boxes.
fn find_missing(group: &Group, missing: &mut BTreeSet<String>) {
    for node in group.children() {
        match node {
            Node::Group(inner) => find_missing(inner, missing),
            Node::Text(text) => {
                let glyphs = text
                    .layouted()
                    .iter()
                    .flat_map(|span| &span.positioned_glyphs);
                missing.extend(
                    glyphs
                        .filter(|glyph| glyph.id.0 == 0)
                        .map(|glyph| glyph.text.clone()),
                );
            }
            _ => {}
        }
    }
}

fn parse(svg: &str, options: &usvg::Options) -> Result<Tree> {
    let tree = Tree::from_str(svg, options)
        .map_err(|error| invalid!("cannot draw the figure: {error}"))?;
    let mut missing = BTreeSet::new();
    find_missing(tree.root(), &mut missing);
    if !missing.is_empty() {
        let missing: String = missing.into_iter().take(10).collect();
        return Err(invalid!(
            "no font here has {missing}; install one (for Chinese on Debian, fonts-noto-cjk), or \
             write SVG"
        ));
    }
    Ok(tree)
}

pub(super) fn convert(svg: String, format: Format) -> Result<Vec<u8>> {
    if format == Format::Svg {
        return Ok(svg.into_bytes());
    }
    let options = options()?;
    let tree = parse(&svg, &options)?;
    if format == Format::Pdf {
        // Writing the tree turns its text into outlines. Embedded fonts would come in another order
        // each time.
        let outlined = parse(&tree.to_string(&usvg::WriteOptions::default()), &options)?;
        let pdf = svg2pdf::to_pdf(
            &outlined,
            svg2pdf::ConversionOptions::default(),
            svg2pdf::PageOptions { dpi: UNITS },
        );
        let mut pdf = pdf.map_err(|error| invalid!("cannot make the PDF: {error}"))?;
        // It uses nothing newer, and pdflatex warns of any version above its own.
        pdf[..PDF_VERSION.len()].copy_from_slice(PDF_VERSION);
        return Ok(pdf);
    }
    let scale = DOTS / UNITS;
    let width = tree.size().width() * scale;
    let height = tree.size().height() * scale;
    let mut pixels = Pixmap::new(width as u32, height as u32)
        .ok_or_else(|| invalid!("the figure is too large for PNG"))?;
    resvg::render(
        &tree,
        Transform::from_scale(scale, scale),
        &mut pixels.as_mut(),
    );
    pixels
        .encode_png()
        .map_err(|error| invalid!("cannot make the PNG: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_that_no_font_has_is_named() {
        let svg = "<svg xmlns='http://www.w3.org/2000/svg' width='9' height='9' \
                   font-family='sans-serif'><text>a\u{10fffd}</text></svg>";
        let error = convert(svg.to_owned(), Format::Png)
            .unwrap_err()
            .to_string();
        assert!(error.contains("no font here has \u{10fffd};"), "{error}");
    }
}
